"""The kernels that torch_peer.py calls, as `torch:` callables named after their ops."""

import torch

aten = torch.ops.aten


def batch_norm_backward(dy, x, weight, mean, rstd):
    return aten.native_batch_norm_backward.default(
        dy, x, weight, None, None, mean, rstd, True, 1e-5, [True] * 3
    )


def softmax(x):
    return torch.softmax(x, -1)


def matmul(a, b):
    return a @ b


def sdpa(q, k, v, causal):
    return torch.nn.functional.scaled_dot_product_attention(
        q, k, v, is_causal=causal, enable_gqa=True
    )


def sdpa_backward(dout, q, k, v, out, lse, causal):
    return aten._scaled_dot_product_flash_attention_for_cpu_backward.default(
        dout, q, k, v, out, lse, 0.0, causal
    )
