# The workload of this name in torch_peer.py, for as long as --time allows.
seed: 1
suites:
  - {op: matmul, kernels: [torch], dtype: bf16, shape: {m: 4096, n: 4096, k: 4096}, rules: [torch]}
