# Every built-in op, at its usual sizes. The bundle's hardware check sweeps this.
suites:
  - {op: batch_norm, kernels: &kernels [fused], dtype: &dtypes [f32, f16, bf16]}
  - {op: batch_norm_backward, kernels: *kernels, dtype: *dtypes}
  - {op: layer_norm, kernels: *kernels, dtype: *dtypes}
  - {op: layer_norm_backward, kernels: *kernels, dtype: *dtypes}
  - {op: rms_norm, kernels: *kernels, dtype: *dtypes}
  - {op: rms_norm_backward, kernels: *kernels, dtype: *dtypes}
  - {op: group_norm, kernels: *kernels, dtype: *dtypes}
  - {op: group_norm_backward, kernels: *kernels, dtype: *dtypes}
  - {op: var_mean, kernels: *kernels, dtype: *dtypes}
  - {op: sum, kernels: *kernels, dtype: *dtypes}
  - {op: softmax, kernels: *kernels, dtype: *dtypes}
  - {op: log_softmax, kernels: *kernels, dtype: *dtypes}
  - {op: softmax_backward, kernels: *kernels, dtype: *dtypes}
  - {op: cross_entropy, kernels: *kernels, dtype: *dtypes}
  - {op: cross_entropy_backward, kernels: *kernels, dtype: *dtypes}
  - {op: matmul, kernels: *kernels, dtype: *dtypes}
  - {op: sdpa, kernels: *kernels, dtype: *dtypes}
  - {op: sdpa_backward, kernels: *kernels, dtype: *dtypes}
