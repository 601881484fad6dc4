# tolsweep sweep swiglu.yaml -o swiglu.h5 && tolsweep recommend swiglu.h5
ops:
  - name: swiglu
    dims: {rows: 1..16, cols: 1..1024}
    inputs: {gate: [rows, cols], up: [rows, cols]}
    outputs: {y: [rows, cols]}
    options: {beta: 1.0}
    reference: "torch:fused_ops.py:swiglu"
suites:
  - op: swiglu
    kernels: ["torch:fused_ops.py:fused_swiglu"]
    dtype: [bf16, f32]
    options: {beta: [1.0, 1.702]}
