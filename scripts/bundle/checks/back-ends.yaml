# The kernels that only a card has. cuDNN compiles a plan for each shape, so the shapes are few.
suites:
  - op: sdpa
    kernels: &attention [torch+cudnn, torch+flash, torch+efficient]
    dtype: [bf16, f16]
    shape: &heads {batch: 2, kv_heads: 2, group: 1, q_len: 200, kv_len: 200, head_dim: [64, 128]}
    options: {causal: true}
  - {op: sdpa_backward, kernels: *attention, dtype: [bf16, f16], shape: *heads, options: {causal: true}}
  - name: masked
    op: sdpa_backward
    kernels: [torch+cudnn, torch+efficient]
    dtype: bf16
    shape: {batch: 2, kv_heads: 2, group: 1, q_len: 75, kv_len: 200, head_dim: 64}
    inputs: {mask: normal}
  # With a weight and a bias in f32, PyTorch gives batch norm to cuDNN.
  - op: batch_norm
    kernels: [torch]
    dtype: [f32, f16]
    dtypes: {weight: f32, bias: f32}
    inputs: {weight: normal, bias: normal}
    shape: &images {n: 4, c: 16, h: 9, w: 9}
    layout: channels_last
  - op: batch_norm_backward
    kernels: [torch]
    dtype: [f32, f16]
    dtypes: {weight: f32}
    inputs: {weight: normal}
    shape: *images
