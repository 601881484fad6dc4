"""Attention, as a call to whichever of PyTorch's back ends is allowed and takes the case."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend

from .errors import Unsupported
from .torch_card_attention import card_backward, card_forward
from .torch_ops import Maybe, Route, aten, gradients, need_one_dtype

Lengths = tuple[Maybe, Maybe]  # of each sequence's queries, and of its keys


def _hidden(q: Tensor, k: Tensor, lengths: Lengths, causal: bool | str, window: int) -> Tensor:
    """The scores that the lengths, the causal rule and the window put out of sight."""
    q_len = q.shape[2] if lengths[0] is None else lengths[0][:, None, None, None]
    kv_len = k.shape[2] if lengths[1] is None else lengths[1][:, None, None, None]
    i = torch.arange(q.shape[2], device=q.device)[:, None]
    j = torch.arange(k.shape[2], device=q.device)
    ahead = j - i - (kv_len - q_len if causal == "bottom-right" else 0)
    hidden = (i >= q_len) | (j >= kv_len)
    if causal:
        hidden = hidden | (ahead > 0)
    return hidden | (ahead.abs() >= window) if window else hidden


def _masking(
    q: Tensor, k: Tensor, mask: Maybe, lengths: Lengths, causal: bool | str, window: int
) -> tuple[Maybe, bool]:
    """PyTorch takes a mask or the top-left causal rule, so anything else becomes one mask."""
    if mask is not None and mask.dtype not in (q.dtype, torch.float32):
        raise Unsupported("PyTorch needs a mask in f32 or in the dtype of q")
    if mask is not None and mask.dim() != 2:
        mask = mask[(None,) * (4 - mask.dim())]
    shifted = causal == "bottom-right" and k.shape[2] != q.shape[2]
    plain = not window and all(length is None for length in lengths)
    if plain and (not causal or (mask is None and not shifted)):
        return mask, bool(causal)
    hidden = _hidden(q, k, lengths, causal, window)
    return torch.where(hidden, -torch.inf, q.new_zeros(()) if mask is None else mask), False


def _need_no_cap(softcap: float) -> None:
    if softcap:
        raise Unsupported("PyTorch's scaled_dot_product_attention has no soft cap")


def _back_end(q: Tensor, k: Tensor, v: Tensor, mask: Maybe, causal: bool, scale: float) -> Any:
    grouped = q.shape[1] != k.shape[1]
    try:
        choice = torch._fused_sdp_choice(
            q, k, v, mask, 0.0, causal, scale=scale, enable_gqa=grouped
        )
    except RuntimeError:
        choice = SDPBackend.ERROR.value
    if choice == SDPBackend.ERROR.value:
        raise Unsupported("the chosen attention back end does not take this case")
    # PyTorch may choose a fused kernel for such a mask, and that kernel then cannot read it.
    if q.is_cuda and mask is not None and mask.dtype != q.dtype and choice != SDPBackend.MATH.value:
        raise Unsupported(
            "on a card, PyTorch's fused kernels need the mask in the dtype of q; give it that "
            "dtype, or use torch+math"
        )
    return SDPBackend(choice)


def _attention(q: Tensor, k: Tensor, v: Tensor, mask: Maybe, causal: bool, scale: float) -> Any:
    grouped = q.shape[1] != k.shape[1]
    return (
        F.scaled_dot_product_attention(q, k, v, mask, 0.0, causal, scale=scale, enable_gqa=grouped),
    )


def _cpu_flash(q: Tensor, k: Tensor, v: Tensor, mask: Maybe, causal: bool, scale: float) -> Any:
    """What the public function calls. It also returns lse."""
    return aten._scaled_dot_product_flash_attention_for_cpu.default(
        q, k, v, 0.0, causal, attn_mask=mask, scale=scale
    )


def sdpa(
    route: Route,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Maybe,
    q_lengths: Maybe,
    kv_lengths: Maybe,
    scale: float,
    causal: bool | str,
    window: int,
    softcap: float,
) -> Any:
    _need_no_cap(softcap)
    need_one_dtype(q, k, v)
    mask, causal = _masking(q, k, mask, (q_lengths, kv_lengths), causal, window)
    back_end = _back_end(q, k, v, mask, causal, scale)
    if back_end == SDPBackend.MATH:
        return route(_attention, q, k, v, mask, causal, scale)
    if q.is_cuda:
        return card_forward(route, back_end, (q, k, v), mask, causal, scale)
    return route(_cpu_flash, q, k, v, mask, causal, scale)


def _cpu_flash_backward(
    tensors: tuple[Tensor, ...], mask: Maybe, causal: bool, scale: float
) -> Any:
    return aten._scaled_dot_product_flash_attention_for_cpu_backward.default(
        *tensors, 0.0, causal, attn_mask=mask, scale=scale
    )


def sdpa_backward(
    route: Route,
    dout: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Maybe,
    out: Maybe,
    lse: Maybe,
    q_lengths: Maybe,
    kv_lengths: Maybe,
    scale: float,
    causal: bool | str,
    window: int,
    softcap: float,
) -> Any:
    _need_no_cap(softcap)
    need_one_dtype(dout, q, k, v, out)
    mask, causal = _masking(q, k, mask, (q_lengths, kv_lengths), causal, window)
    # A back end may take a head_dim forward and not backward, so the choice must know of both.
    back_end = _back_end(q.detach().requires_grad_(), k, v, mask, causal, scale)
    if out is None or lse is None:
        return gradients(route, _attention, dout, (q, k, v), mask, causal, scale)
    if back_end == SDPBackend.MATH:
        raise Unsupported(
            "PyTorch's math back end, which is in use for this case, takes no saved out and lse; "
            "set `options: {saved: recomputed}`"
        )
    # The kernels only ever meet the dense results of their own forward pass, which gives a row
    # that sees no key an lse of 0, not -inf.
    lse = lse.to(torch.promote_types(q.dtype, torch.float32))
    lse = torch.where(lse == -torch.inf, 0, lse)
    if q.is_cuda:
        return card_backward(route, back_end, (dout, q, k, v, out, lse), mask, causal, scale)
    tensors = (dout, q, k, v, out.contiguous(), lse.contiguous())
    return route(_cpu_flash_backward, tensors, mask, causal, scale)
