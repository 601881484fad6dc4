# The benchmark's bn_bwd_mid, for as long as --time allows. The bundle's hardware check runs it.
seed: 1
suites:
  - op: batch_norm_backward
    kernels: [fused]
    dtype: bf16
    dtypes: {weight: f32}
    shape: {n: 32, c: 16, h: 8, w: 8}
    rules: [torch]
    cases: 100000
