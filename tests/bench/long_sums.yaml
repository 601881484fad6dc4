# Correct kernels on long reductions of noise, where the verdict's bound is far under W.
# Every order of summation is here, and `precision: fused` keeps `imprecise` from hiding a bug.
cases: 60
x-common: &common
  kernels: [fused, unfused+sequential, unfused+scrambled+fma]
  dtype: [f32, f16, bf16]
  inputs: [normal, "uniform(0,1)", "normal(3,1)"]
  precision: fused
x-rows: &rows {rows: 2, cols: [1024, 16384, 262144, 1048576]}
x-columns: &columns {rows: [1024, 16384, 131072], cols: 4}
x-cores: &cores [fused+h100, fused+a100, unfused+sequential, unfused+truncating+reversed]
x-heads: &heads {batch: 1, kv_heads: 1, group: 1, head_dim: 16}
suites:
  - {<<: *common, op: sum, shape: *rows}
  - {<<: *common, op: var_mean, shape: *rows}
  - {<<: *common, op: softmax, shape: *rows}
  - {<<: *common, op: log_softmax, shape: *rows}
  - {<<: *common, op: softmax_backward, shape: *rows}
  - {<<: *common, op: layer_norm, shape: *rows}
  - {<<: *common, op: rms_norm, shape: *rows}
  - {<<: *common, op: layer_norm_backward, shape: [*rows, *columns]}
  - {<<: *common, op: rms_norm_backward, shape: [*rows, *columns]}
  - {<<: *common, op: cross_entropy, shape: [*rows, *columns]}
  - {<<: *common, op: batch_norm_backward, shape: {n: [1024, 16384, 262144], c: 2}}
  - <<: *common
    op: matmul
    kernels: *cores
    dtype: [f32, f16, bf16, e4m3]
    shape: {m: 2, n: 2, k: [256, 1024, 16384, 262144]}
  - {<<: *common, op: scaled_matmul, kernels: *cores, shape: {m: 4, n: 4, k: [256, 1024, 16384]}}
  - {<<: *common, op: sdpa, kernels: *cores, shape: {<<: *heads, q_len: 4, kv_len: [1024, 65536]}}
  - <<: *common
    op: sdpa_backward
    kernels: *cores
    shape: [{<<: *heads, q_len: 4, kv_len: [1024, 16384]}, {<<: *heads, q_len: 16384, kv_len: 4}]
