# The five scalings of scaled_matmul. `summary` shows each kernel's error and, apart from it, what
# quantising the inputs cost. `dtype` is the output's.
cases: 300
suites:
  - name: fp8-tensor
    op: scaled_matmul
    kernels: [fused, fused+h100+wgmma, unfused]
    dtype: bf16
    shape: &shape {m: 32, n: 32, k: 256}
    options: {scaling: tensor}
  - name: fp8-row
    op: scaled_matmul
    kernels: &kernels [fused, unfused]
    dtype: bf16
    shape: *shape
    options: {scaling: row}
  - {name: mxfp8, op: scaled_matmul, kernels: *kernels, dtype: bf16, shape: *shape, options: {scaling: mxfp8}}
  - {name: mxfp4, op: scaled_matmul, kernels: *kernels, dtype: bf16, shape: *shape, options: {scaling: mxfp4}}
  - {name: nvfp4, op: scaled_matmul, kernels: *kernels, dtype: bf16, shape: *shape, options: {scaling: nvfp4}}
