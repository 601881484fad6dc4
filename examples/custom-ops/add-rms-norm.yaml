# tolsweep sweep add-rms-norm.yaml -o norm.h5 && tolsweep recommend norm.h5 --by output
ops:
  - name: add_rms_norm
    dims: {rows: 1..16, cols: 1..1024}
    inputs:
      x: [rows, cols]
      residual: [rows, cols]
      weight: {shape: [cols], role: parameter}
    outputs: {y: [rows, cols], total: [rows, cols]}
    options: {eps: 1e-6}
    reference: "torch:fused_ops.py:add_rms_norm"
suites:
  - op: add_rms_norm
    kernels: ["torch:fused_ops.py:fused_add_rms_norm"]
    dtype: [bf16, f16]
    # The kernel rounds the sum to the storage dtype before it normalises it.
    precision: {rounded: [intermediates]}
