# How much do five generations of tensor cores differ? Each `fused+CARD` is a model of that card's
# arithmetic on the CPU, so this needs no GPU. Plain `fused` uses ordinary f32 FMAs.
#
#   tolsweep sweep configs/compare-cards.yaml -o cards.h5
#   tolsweep summary cards.h5
#
# The products are returned in f32, since rounding them to 16 bits would hide most differences.
seed: 1
suites:
  # Tensor cores round toward zero, so one-signed sums drift low, and more so on older cards.
  - name: f16-matmul
    op: matmul
    kernels: [fused, fused+v100, fused+a100, fused+ada, fused+h100, fused+b200]
    dtype: f16
    dtypes: {d: f32}
    shape: {m: 16, n: 32, k: 64..1024}
    inputs: {dist: uniform, low: 0, high: 1}
    cases: 500

  # In fp8 the instruction matters as much as the card: Ada and wgmma keep only 13 bits.
  - name: fp8-matmul
    op: matmul
    kernels: [fused, fused+ada, fused+h100, fused+h100+wgmma, fused+b200]
    dtype: e4m3
    dtypes: {d: f32}
    shape: {m: 16, n: 32, k: 64..1024}
    cases: 500

  - name: tf32-matmul
    op: matmul
    kernels: [fused, fused+a100+tf32, fused+h100+tf32]
    dtype: f32
    shape: {m: 16, n: 32, k: 64..1024}
    cases: 500

  # For a test that compares an H100 with answers saved from an A100:
  #   tolsweep recommend cards.h5
  - name: attention-against-a100
    op: sdpa
    kernels: [fused+h100]
    against: fused+a100
    dtype: bf16
    shape: {batch: 1, kv_heads: 1, group: 2, q_len: 16..96, kv_len: q_len, head_dim: 64}
    options: {causal: true}
    cases: 1000
