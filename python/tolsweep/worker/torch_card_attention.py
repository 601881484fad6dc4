"""A card's three fused attention kernels, called as F.scaled_dot_product_attention calls them.

That function hides `lse`, and its backward pass takes no saved results but its own. Findings'
scripts copy from this file, as they do from torch_ops.py.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend

from .torch_ops import Maybe, Route, aten

_KERNEL_ALIGNMENT = 8  # elements: of flash's heads, and of the rows of the efficient kernel's mask


def _flash(qkv: Sequence[Tensor], _mask: Maybe, causal: bool, scale: float) -> Any:
    return aten._scaled_dot_product_flash_attention.default(*qkv, 0.0, causal, scale=scale)


def _flash_backward(
    tensors: Sequence[Tensor], _mask: Maybe, saved: Sequence[Any], causal: bool, scale: float
) -> Any:
    return aten._scaled_dot_product_flash_attention_backward.default(
        *tensors, *saved[:6], 0.0, causal, *saved[6:8], scale=scale
    )


def _efficient(qkv: Sequence[Tensor], mask: Maybe, causal: bool, scale: float) -> Any:
    return aten._scaled_dot_product_efficient_attention.default(
        *qkv, mask, True, 0.0, causal, scale=scale
    )


def _efficient_backward(
    tensors: Sequence[Tensor], mask: Maybe, saved: Sequence[Any], causal: bool, scale: float
) -> Any:
    return aten._scaled_dot_product_efficient_attention_backward.default(
        *tensors, mask, *saved, 0.0, [True, True, True, False], causal, scale=scale
    )[:3]


def _cudnn(qkv: Sequence[Tensor], mask: Maybe, causal: bool, scale: float) -> Any:
    return aten._scaled_dot_product_cudnn_attention.default(
        *qkv, mask, True, 0.0, causal, scale=scale
    )


def _cudnn_backward(
    tensors: Sequence[Tensor], mask: Maybe, saved: Sequence[Any], causal: bool, scale: float
) -> Any:
    return aten._scaled_dot_product_cudnn_attention_backward.default(
        *tensors, *saved[:2], *saved[6:8], mask, *saved[2:6], 0.0, causal, scale=scale
    )


# Each forward kernel returns out, lse, and then what else its backward kernel takes.
_CARD_KERNELS = {
    SDPBackend.FLASH_ATTENTION: (_flash, _flash_backward),
    SDPBackend.EFFICIENT_ATTENTION: (_efficient, _efficient_backward),
    SDPBackend.CUDNN_ATTENTION: (_cudnn, _cudnn_backward),
}


def _with_aligned_rows(tensor: Tensor) -> Tensor:
    """A dense copy, whose last axis is padded with zeros."""
    length = tensor.shape[-1]
    padded = tensor.new_zeros(*tensor.shape[:-1], length + -length % _KERNEL_ALIGNMENT)
    padded[..., :length] = tensor
    return padded


def _heads_for(back_end: Any, tensors: Sequence[Tensor]) -> list[Tensor]:
    pads = back_end == SDPBackend.FLASH_ATTENTION and tensors[0].shape[3] % _KERNEL_ALIGNMENT
    return [_with_aligned_rows(tensor) if pads else tensor for tensor in tensors]


def _mask_for(back_end: Any, mask: Maybe, q: Tensor, k: Tensor) -> Maybe:
    if mask is None or back_end != SDPBackend.EFFICIENT_ATTENTION:
        return mask
    keys = k.shape[2]
    aligned = _with_aligned_rows(mask.expand(*mask.shape[:-1], keys))
    return aligned[..., :keys].expand(*q.shape[:3], keys)


def card_forward(
    route: Route, back_end: Any, qkv: Sequence[Tensor], mask: Maybe, causal: bool, scale: float
) -> Any:
    q, k, v = qkv
    forward = _CARD_KERNELS[back_end][0]
    mask = _mask_for(back_end, mask, q, k)
    out, lse = route(forward, _heads_for(back_end, qkv), mask, causal, scale)[:2]
    # cuDNN's lse has a fourth axis, and the efficient kernel pads its third.
    return out[..., : v.shape[3]], lse.flatten(2)[..., : q.shape[2]]


def _blank_on(device: Any, like: Any) -> Any:
    if not isinstance(like, Tensor):
        return like
    return torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device=device)


def _as_saved(forms: Sequence[Any], out: Tensor, lse: Tensor) -> list[Any]:
    """A forward kernel's results, with the case's own out and lse in that kernel's layouts.

    The rest is the state of dropout's generator, which nothing reads when there is no dropout.
    """
    saved = [_blank_on(out.device, form) for form in forms]
    saved[0].copy_(out)
    # The efficient kernel reads its padding, and counts on exp(score - inf) being 0.
    saved[1].fill_(torch.inf).flatten(2)[..., : lse.shape[2]] = lse
    return saved


def card_backward(
    route: Route, back_end: Any, tensors: Sequence[Tensor], mask: Maybe, causal: bool, scale: float
) -> Any:
    """`tensors` are dout, q, k, v, out and lse."""
    forward, backward = _CARD_KERNELS[back_end]
    dout, q, k, v, out = _heads_for(back_end, tensors[:5])
    mask = _mask_for(back_end, mask, q, k)
    # The layouts differ between releases, so the installed one is asked for them, with no work.
    *qkv_forms, mask_form = (_blank_on("meta", tensor) for tensor in (q, k, v, mask))
    saved = _as_saved(forward(qkv_forms, mask_form, causal, scale), out, tensors[5])
    found = route(backward, (dout, q, k, v), mask, saved, causal, scale)
    return [found[i][..., : given.shape[3]] for i, given in enumerate(tensors[1:4])]
