suites:
  - op: layer_norm
    kernels: ["numpy:layer_norm.py:forward"]
    dtype: [f32, f16]
    cases: 10000
