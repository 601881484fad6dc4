# A first sweep, in a few seconds. Each suite has enough cases to support a flake rate of 1e-3.
seed: 1
suites:
  - name: norm-backward
    op: batch_norm_backward
    kernels: [fused]
    dtype: [bf16, f16]
    shape: {n: 2..32, c: [1, 3, 16], h: 4, w: 4}
    rules: [torch]
    cases: 20000

  - op: softmax
    kernels: [fused, unfused]
    dtype: bf16
    shape: {rows: 1..8, cols: 1..512}
    inputs: {x: {dist: normal, std: 4}}
    rules: [torch]
    cases: 10000
