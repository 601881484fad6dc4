# pytorch/pytorch#94140: batch norm's decomposition changed from two passes to Welford's algorithm.
# Did its errors change, and did its speed? `unfused` is Welford.
seed: 1

.both: &both
  kernels: [fused, unfused, unfused+two-pass]
  against: fused
  dtype: bf16
  rules: [decomp, {rule: decomp, atol: 5e-7}]

suites:
  - <<: *both
    name: batch-norm-small
    op: batch_norm
    shape:
      - {n: 5, c: 5, w: 5}
      - {n: 3, c: 1}
      - {n: 3, c: 2, h: 3, w: 4}
      - {n: 2, c: 1}
      - {n: 1, c: 2, w: 3}
    inputs: {dist: uniform, low: -9, high: 9}
    cases: 20000

  - <<: *both
    name: var-mean-small
    op: var_mean
    shape: {rows: 1..5, cols: 2..36}
    inputs: {dist: uniform, low: -9, high: 9}
    cases: 20000

  - <<: *both
    name: batch-norm-large
    op: batch_norm
    shape: {n: 10, c: 10, d: 16, h: 64, w: 64}
    inputs: {x: {dist: uniform, low: 0, high: 1}, weight: none, bias: none}
    cases: 10
