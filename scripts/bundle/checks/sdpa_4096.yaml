# The workload of this name in torch_peer.py, for as long as --time allows.
seed: 1
suites:
  - op: sdpa
    kernels: [torch]
    dtype: bf16
    shape: &head {batch: 1, kv_heads: 1, group: 1, q_len: 4096, kv_len: 4096, head_dim: 128}
    options: {causal: true}
    rules: [torch]
  - {op: sdpa_backward, kernels: [torch], dtype: bf16, shape: *head, options: {causal: true}, rules: [torch]}
