# As again.yaml, for six more ops.
seed: 1
.rows: &rows {rows: 1..8, cols: 1..512}
ops:
  - {name: my_log_softmax, dims: *rows, reference: "numpy:again.py:log_softmax",
     inputs: {x: {shape: [rows, cols], role: logits}}, outputs: {y: [rows, cols]}}
  - {name: my_sum, dims: *rows, reference: "numpy:again.py:total",
     inputs: {x: [rows, cols]}, outputs: {y: [rows]}}
  - {name: my_softmax_backward, dims: *rows, reference: "numpy:again.py:softmax_backward",
     inputs: {dy: [rows, cols], y: [rows, cols]}, outputs: {dx: [rows, cols]}}
  - {name: my_rms_norm, dims: *rows, reference: "numpy:again.py:rms_norm", options: {eps: 1e-5},
     inputs: {x: [rows, cols], weight: [cols]}, outputs: {y: [rows, cols], rstd: [rows]}}
  - name: my_batch_norm
    dims: {n: 1..8, c: 1..4, w: 1..64}
    inputs: {x: [n, c, w], weight: [c], bias: [c]}
    outputs: {y: [n, c, w], mean: [c], rstd: [c]}
    options: {eps: 1e-5}
    reference: numpy:again.py:batch_norm
  - name: my_sdpa
    dims: {batch: 1, kv_heads: 1, group: 1, q_len: 1, kv_len: 1, head_dim: 1}
    inputs:
      q: [batch, kv_heads * group, q_len, head_dim]
      k: &keys [batch, kv_heads, kv_len, head_dim]
      v: *keys
    outputs: {out: [batch, kv_heads * group, q_len, head_dim], lse: [batch, kv_heads * group, q_len]}
    options: {scale: 1.0}
    reference: numpy:again.py:sdpa
.wild: &wild {kernels: [unfused], dtype: [f32, f16, bf16, f64], inputs: wild}
suites:
  - {<<: *wild, op: log_softmax}
  - {<<: *wild, op: sum}
  - {<<: *wild, op: softmax_backward}
  - {<<: *wild, op: rms_norm}
  - {<<: *wild, op: batch_norm, shape: {n: 1..8, c: 1..4, w: [1..3, 1..200]}}
  - {<<: *wild, op: sdpa, shape: {batch: 1, kv_heads: 1..2, group: 1..2, q_len: 1..6, kv_len: [1..4, 1..70], head_dim: [1, 8, 16]}}
