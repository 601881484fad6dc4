suites:
  - op: rms_norm
    kernels: ["torch:rms_norm.py:forward"]
    dtype: [bf16, f32]
    cases: 10000
  - op: rms_norm_backward
    kernels: ["torch:rms_norm.py:backward"]
    dtype: [bf16, f32]
    options: {saved: recomputed}
    cases: 10000
