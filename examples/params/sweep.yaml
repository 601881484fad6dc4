suites:
  - op: softmax
    kernels: ["numpy:softmax.py:softmax"]
    dtype: f32
    shape: {rows: 1..4, cols: 1..2000}
    params: {BLOCK_N: [16, 32, 64, 128], num_warps: [2, 4, 8]}
    cases: 1200
