# pytorch/pytorch#116092: a bf16 decomposition of batch norm's backward, held to PyTorch's `decomp`
# rule against the fused kernel. With two samples the terms of dx almost cancel, so one rounding
# decides the last bit. How often does the rule flake, and what atol mends it?
seed: 1
suites:
  - name: two-sample-batch-norm
    op: batch_norm_backward
    kernels: [unfused]
    against: fused
    dtype: bf16
    shape: {n: 2, c: 1}
    inputs:
      x: &wide {dist: uniform, low: -9, high: 9}
      weight: *wide
      dy: normal
    rules:
      - decomp
      - {rule: decomp, atol: 5e-7}
      - {rule: decomp, atol: 1e-5}
    cases: 200000
