# tolsweep sweep rotary.yaml -o rotary.h5 && tolsweep recommend rotary.h5 --by context
ops:
  - name: rotary
    dims: {tokens: 1..4, heads: 32, head_dim: 128, context: 8192}
    inputs:
      q: [tokens, heads, head_dim]
      positions: {shape: [tokens], below: context}
    outputs: {y: [tokens, heads, head_dim]}
    options: {theta: 500000.0}
    reference: "torch:fused_ops.py:rotary"
suites:
  - op: rotary
    kernels: ["torch:fused_ops.py:fused_rotary"]
    dtype: bf16
    # The query and key heads of Llama 3 8B, early in its context and anywhere in it.
    shape: {heads: [32, 8], context: [128, 8192]}
