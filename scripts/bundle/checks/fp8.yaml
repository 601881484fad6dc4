suites:
  - {op: scaled_matmul, name: tensor, kernels: [torch], dtype: bf16, options: {scaling: tensor}}
  - {op: scaled_matmul, name: row, kernels: [torch], dtype: bf16, options: {scaling: row}}
