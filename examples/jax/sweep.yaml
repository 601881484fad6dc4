# JAX compiles for each shape, so there are only a few.
suites:
  - op: sdpa
    kernels: ["numpy:attention.py:forward"]
    dtype: [f32, bf16]
    shape: {batch: 1, kv_heads: 2, group: [1, 2], q_len: 24, kv_len: q_len, head_dim: 16}
    options: {causal: [false, true]}
    cases: 2000
