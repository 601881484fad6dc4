"""Kernels for scaled_matmul as a user would write them."""

import numpy as np


def _dequantised(elements, scales, global_scale, block):
    """Both have k last."""
    scales = scales.astype(np.float32)
    if block:
        scales = scales.repeat(block, axis=1)[:, : elements.shape[1]]
    values = elements.astype(np.float32) * scales
    return values if global_scale is None else values * global_scale


def in_numpy(a, b, a_scale, b_scale, a_global_scale, b_global_scale, scaling, block):
    with np.errstate(all="ignore"):
        left = _dequantised(a, a_scale, a_global_scale, block)
        return left @ _dequantised(b.T, b_scale.T, b_global_scale, block).T


def scales_reversed(a, b, a_scale, b_scale, a_global_scale, b_global_scale, scaling, block):
    """Wrong only where b has many elements, so that a script must load them from its file."""
    b_scale = b_scale[::-1] if b.size > 400 else b_scale
    return in_numpy(a, b, a_scale, b_scale, a_global_scale, b_global_scale, scaling, block)


def in_torch(a, b, a_scale, b_scale, a_global_scale, b_global_scale, scaling, block):
    import torch

    sizes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    table = torch.cat([sizes, -sizes])
    a, b = (table[x.long()] if x.dtype == torch.uint8 else x.float() for x in (a, b))
    scales = (a_scale, b_scale, a_global_scale, b_global_scale)
    scales = (None if x is None else x.float().numpy() for x in scales)
    return torch.from_numpy(in_numpy(a.numpy(), b.numpy(), *scales, scaling, block))


def reversed_in_torch(a, b, a_scale, b_scale, a_global_scale, b_global_scale, scaling, block):
    b_scale = b_scale.float().flip(0) if b.numel() > 400 else b_scale
    return in_torch(a, b, a_scale, b_scale, a_global_scale, b_global_scale, scaling, block)
