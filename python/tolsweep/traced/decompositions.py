"""Composite ops in terms of those that have rules. PyTorch's own decompositions serve for the rest.
These are here because PyTorch has none, or because its own is slow or gives a looser bound."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from . import norms

aten = torch.ops.aten

_GELU_SCALE = math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """PyTorch's own scales q and k, which would make both of them computed operands (T4)."""
    if enable_gqa:
        key = key.repeat_interleave(query.size(-3) // key.size(-3), -3)
        value = value.repeat_interleave(query.size(-3) // value.size(-3), -3)
    scores = query @ key.transpose(-2, -1)
    scores = scores * (1 / math.sqrt(max(query.size(-1), 1)) if scale is None else scale)
    if is_causal:
        seen = torch.ones(scores.shape[-2:], dtype=torch.bool, device=query.device).tril()
        scores = torch.where(seen, scores, -math.inf)
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        scores = torch.where(attn_mask, scores, -math.inf)
    elif attn_mask is not None:
        scores = scores + attn_mask
    weights = aten._safe_softmax(scores, -1).to(value.dtype)
    return torch.dropout(weights, dropout_p, True) @ value


def _scaled(x: Tensor, factor: Any) -> Tensor:
    return x if factor == 1 else x * factor


def _plus_product(product: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Tensor]:
    def run(c: Tensor, a: Tensor, b: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
        y = _scaled(product(a, b), alpha)
        return y if beta == 0 else y + _scaled(c, beta)

    return run


def _mv(a: Tensor, x: Tensor) -> Tensor:
    return torch.mm(a, x.unsqueeze(1)).squeeze(1)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return _mv(a.unsqueeze(0), b).squeeze(0)


def _scaled_mm(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
) -> Tensor:
    y = torch.mm(a.float(), b.float()) * scale_a * scale_b
    return (y if bias is None else y + bias).to(out_dtype or a.dtype)


def _convolution(x: Tensor, weight: Tensor, bias: Tensor | None, *options: Any) -> Any:
    if bias is None:
        return NotImplemented
    y = aten.convolution(x, weight, None, *options)
    return y + bias.reshape(-1, *[1] * (y.dim() - 2))


def _convolution_backward(dy: Tensor, x: Tensor, weight: Tensor, sizes: Any, *rest: Any) -> Any:
    *options, wanted = rest
    if not wanted[2]:
        return NotImplemented
    dx, dweight, _ = aten.convolution_backward(dy, x, weight, None, *options, [*wanted[:2], False])
    return dx, dweight, dy.sum([0, *range(2, dy.dim())])


def _var_mean(
    x: Tensor, dim: Any = None, *, correction: Any = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    dims = list(dim or range(x.dim()))
    mean = x.mean(dims, keepdim=True)
    count = x.numel() // max(mean.numel(), 1)
    squares = (x - mean).square().sum(dims, keepdim=keepdim)
    variance = squares / max(count - (1 if correction is None else correction), 0)
    return variance, mean.reshape(variance.shape)


def _is_modern(decomposition: Callable[..., Any]) -> Callable[..., Any]:
    """The older overloads of var take `unbiased` by position, and reduce to the newest one."""
    return lambda x, *args, **kwargs: (
        NotImplemented
        if any(isinstance(arg, bool) for arg in args)
        else decomposition(x, *args, **kwargs)
    )


def _std_mean(x: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    variance, mean = _var_mean(x, *args, **kwargs)
    return variance.sqrt(), mean


def _softmax_backward(dy: Tensor, y: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    return (y * (dy - (dy * y).sum(dim, keepdim=True))).to(dtype)


def _log_softmax_backward(dy: Tensor, y: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    return (dy - y.exp() * dy.sum(dim, keepdim=True)).to(dtype)


def _silu_backward(dy: Tensor, x: Tensor) -> Tensor:
    s = x.sigmoid()
    return dy * s * (1 + x * (1 - s))


def _gelu_gate(x: Tensor, approximate: str) -> Tensor:
    if approximate == "tanh":
        return (_GELU_SCALE * (x + _GELU_CUBIC * x**3)).tanh()
    return (x * math.sqrt(0.5)).erf()


def _gelu(x: Tensor, *, approximate: str = "none") -> Tensor:
    return 0.5 * x * (1 + _gelu_gate(x, approximate))


def _gelu_backward(dy: Tensor, x: Tensor, *, approximate: str = "none") -> Tensor:
    gate = _gelu_gate(x, approximate)
    if approximate == "tanh":
        slope = (1 - gate.square()) * (_GELU_SCALE * (1 + 3 * _GELU_CUBIC * x.square()))
    else:
        slope = _GELU_SCALE * (-0.5 * x.square()).exp()
    return dy * (0.5 * (1 + gate + x * slope))


def _lerp(start: Tensor, end: Tensor, weight: Any) -> Tensor:
    return start + weight * (end - start)


def _divide(a: Tensor, b: Any, *, rounding_mode: str | None = None) -> Any:
    is_integer = not torch.result_type(a, b).is_floating_point
    if rounding_mode is None or is_integer:
        return NotImplemented
    return (a / b).floor() if rounding_mode == "floor" else (a / b).trunc()


def _remainder(rounding_mode: str) -> Callable[..., Any]:
    def run(a: Any, b: Any) -> Any:
        quotient = _divide(a, b, rounding_mode=rounding_mode)
        return quotient if quotient is NotImplemented else a - quotient * b

    return run


def _masked_fill(x: Tensor, mask: Tensor, value: Any) -> Tensor:
    if not isinstance(value, Tensor):
        value = torch.scalar_tensor(value, dtype=x.dtype, device=x.device)
    return torch.where(mask, value.to(x.device, x.dtype), x).contiguous()


def _nansum(x: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    return torch.where(x.isnan(), 0, x).sum(dim, keepdim, dtype=dtype)


def _norm(
    x: Tensor, order: Any = 2, dim: Any = None, keepdim: bool = False, *, dtype: Any = None
) -> Any:
    if order != 2 or x.is_complex():
        return torch._refs.linalg.vector_norm(x, order, dim, keepdim, dtype=dtype)
    return x.square().sum(dim, keepdim, dtype=dtype).sqrt()


def _shrink_backward(dy: Tensor, x: Tensor, limit: float) -> Tensor:
    return torch.where(x.abs() <= limit, 0, dy)


def _trilinear(*args: Any) -> Tensor:
    """The product of three tensors, each with some dims inserted, summed over some dims."""
    factors = list(args[:3])
    for i, dims in enumerate(args[3:6]):
        for dim in sorted(dims):
            factors[i] = factors[i].unsqueeze(dim)
    return (factors[0] * factors[1] * factors[2]).sum(args[6])


def _first(decomposition: Callable[..., Sequence[Tensor]]) -> Callable[..., Tensor]:
    return lambda *args, **kwargs: decomposition(*args, **kwargs)[0]


_BY_NAME: dict[str, Callable[..., Any]] = {
    "addmm": _plus_product(torch.mm),
    "addmv": _plus_product(_mv),
    "baddbmm": _plus_product(torch.bmm),
    "addbmm": _plus_product(lambda a, b: torch.bmm(a, b).sum(0)),
    "mv": _mv,
    "dot": _dot,
    "_scaled_mm": _scaled_mm,
    "convolution": _convolution,
    "convolution_backward": _convolution_backward,
    "var": _is_modern(_first(_var_mean)),
    "var_mean": _is_modern(_var_mean),
    "std": _is_modern(_first(_std_mean)),
    "std_mean": _is_modern(_std_mean),
    "linalg_vector_norm": _norm,
    "nansum": _nansum,
    "native_layer_norm": norms.layer_norm,
    "native_layer_norm_backward": norms.layer_norm_backward,
    "native_group_norm": norms.group_norm,
    "native_group_norm_backward": norms.group_norm_backward,
    "native_batch_norm": norms.batch_norm,
    "native_batch_norm_backward": norms.batch_norm_backward,
    "_softmax_backward_data": _softmax_backward,
    "_log_softmax_backward_data": _log_softmax_backward,
    "silu": lambda x: x * x.sigmoid(),
    "silu_backward": _silu_backward,
    "gelu": _gelu,
    "gelu_backward": _gelu_backward,
    "sigmoid_backward": lambda dy, y: dy * (y * (1 - y)),
    "tanh_backward": lambda dy, y: dy * (1 - y.square()),
    "threshold_backward": lambda dy, x, threshold: torch.where(x <= threshold, 0, dy),
    "hardshrink_backward": _shrink_backward,
    "softshrink_backward": _shrink_backward,
    "_trilinear": _trilinear,
    "addcmul": lambda c, a, b, *, value=1: c + _scaled(a * b, value),
    "addcdiv": lambda c, a, b, *, value=1: c + _scaled(a / b, value),
    "lerp": _lerp,
    "div": _divide,
    "floor_divide": lambda a, b: _divide(a, b, rounding_mode="floor"),
    "remainder": _remainder("floor"),
    "fmod": _remainder("trunc"),
    "masked_fill": _masked_fill,
}

DECOMPOSITIONS = {f"aten.{name}": function for name, function in _BY_NAME.items()}
