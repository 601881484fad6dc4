# uxlfoundation/oneDNN#4814: a fused bf16 backward of grouped-query attention fails oneDNN's
# `benchdnn` rule against a step-by-step one. It rounds P once more; `fused` does not.
#
# As in that test, `out` is no true forward result. scripts/make_gqa_case.py writes a case file of
# exactly that test's construction, for `tolsweep replay`.
seed: 1
suites:
  - name: gqa-backward
    op: sdpa_backward
    kernels: [fused+p-rounded, fused]
    against: unfused
    dtype: bf16
    shape: {batch: 2, kv_heads: 2, group: 8, q_len: 128, kv_len: q_len, head_dim: 64}
    options: {scale: 0.25, causal: true}
    inputs:
      q: {dist: integers, low: -4, high: 4}
      k: &small {dist: integers, low: -2, high: 2}
      v: *small
      out: &quarters {dist: powers, low: -2, high: 0}
      dout: *quarters
    rules: [benchdnn, torch]
    cases: 20
