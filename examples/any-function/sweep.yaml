suites:
  - name: grouped_product
    reference: "torch:grouped_product.py:reference"
    kernels: ["torch:grouped_product.py:kernel"]
    make_inputs: "torch:grouped_product.py:make_inputs"
    shape: {tokens: 1..64, experts: 2..8, inner: 1..128, outer: 1..64}
    dtype: [bf16, f32]
    cases: 1000
  - name: paged_attention
    reference: "torch:paged_attention.py:reference"
    kernels: ["torch:paged_attention.py:kernel"]
    make_inputs: "torch:paged_attention.py:make_inputs"
    shape: {batch: 1..4, heads: 1..4, longest: 1..200, width: [16, 64, 80]}
    dtype: [bf16, f32]
    cases: 1000
  - name: gated_scan
    reference: "torch:gated_scan.py:reference"
    kernels: ["torch:gated_scan.py:kernel"]
    make_inputs: "torch:gated_scan.py:make_inputs"
    shape: {steps: 1..40, width: 1..64}
    dtype: [bf16, f32]
    cases: 1000
  - name: linear_cross_entropy
    reference: "torch:linear_cross_entropy.py:reference"
    kernels: ["torch:linear_cross_entropy.py:kernel"]
    make_inputs: "torch:linear_cross_entropy.py:make_inputs"
    shape: {tokens: 1..40, width: 1..64, vocabulary: 2..500}
    dtype: [bf16, f32]
    cases: 1000
  - name: adamw
    reference: "torch:adamw.py:reference"
    kernels: ["torch:adamw.py:kernel"]
    make_inputs: "torch:adamw.py:make_inputs"
    shape: {size: 1..10000, step: 1..1000}
    dtype: [bf16, f32]
    cases: 1000
