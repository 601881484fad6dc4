# On a GPU, sweep with --device cuda. On a CPU, set TRITON_INTERPRET=1.
suites:
  - op: softmax
    kernels: ["torch:softmax.py:softmax"]
    dtype: [f32, f16]
    shape: {rows: 1..4, cols: 1..2048}
    layout: any
    cases: 1000
