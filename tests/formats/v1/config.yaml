seed: 7
cases: 6
max_case_bytes: 16kB
suites:
  - op: batch_norm_backward
    kernels: [unfused, "planted:ignored-stride"]
    against: fused
    dtype: [bf16, f32]
    shape: {n: 2..8, c: [1, 3], w: 4}
    layout: any
    rules: [decomp, torch]
  - {op: sdpa_backward, kernels: [fused], unstated: wild}
  - {op: cross_entropy, kernels: [fused], unstated: wild}
  - {op: scaled_matmul, kernels: [fused], unstated: wild}
  - {op: matmul, kernels: [fused+v100], dtype: [f16, bf16], shape: {m: 2, n: 3, k: 1..40}}
