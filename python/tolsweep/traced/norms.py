"""PyTorch's native norms in two passes, with the arguments of their aten ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Optional

from torch import Tensor

Maybe = Optional[Tensor]  # noqa: UP045, since Python 3.9 evaluates this line


def _moments(x: Tensor, dims: Sequence[int]) -> tuple[Tensor, Tensor, Tensor]:
    mean = x.mean(dims, keepdim=True)
    centred = x - mean
    return mean, centred, centred.square().mean(dims, keepdim=True)


def _affine(x: Tensor, weight: Maybe, bias: Maybe) -> Tensor:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _input_gradient(g: Tensor, normal: Tensor, rstd: Tensor, dims: Sequence[int]) -> Tensor:
    return rstd * (g - g.mean(dims, keepdim=True) - normal * (g * normal).mean(dims, keepdim=True))


def _by_channel(x: Maybe, like: Tensor) -> Maybe:
    return None if x is None else x.reshape(-1, *[1] * (like.dim() - 2))


def _all_but_channels(x: Tensor) -> list[int]:
    return [0, *range(2, x.dim())]


def layer_norm(
    x: Tensor, shape: Sequence[int], weight: Maybe, bias: Maybe, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    mean, centred, variance = _moments(x, list(range(-len(shape), 0)))
    rstd = (variance + eps).rsqrt()
    return _affine(centred * rstd, weight, bias).to(x.dtype), mean, rstd


def layer_norm_backward(
    dy: Tensor,
    x: Tensor,
    shape: Sequence[int],
    mean: Tensor,
    rstd: Tensor,
    weight: Maybe,
    bias: Maybe,
    wanted: Sequence[bool],
) -> tuple[Maybe, Maybe, Maybe]:
    normal = (x - mean) * rstd
    dx = _input_gradient(_affine(dy, weight, None), normal, rstd, list(range(-len(shape), 0)))
    dweight = (dy * normal).sum_to_size(shape) if wanted[1] else None
    return dx if wanted[0] else None, dweight, dy.sum_to_size(shape) if wanted[2] else None


def group_norm(
    x: Tensor, weight: Maybe, bias: Maybe, n: int, channels: int, size: int, groups: int, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    mean, centred, variance = _moments(x.reshape(n, groups, channels // groups * size), [2])
    rstd = (variance + eps).rsqrt()
    y = _affine((centred * rstd).reshape(x.shape), _by_channel(weight, x), _by_channel(bias, x))
    return y.to(x.dtype), mean.squeeze(2), rstd.squeeze(2)


def group_norm_backward(
    dy: Tensor,
    x: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: Maybe,
    n: int,
    channels: int,
    size: int,
    groups: int,
    wanted: Sequence[bool],
) -> tuple[Maybe, Maybe, Maybe]:
    grouped, rstd = (n, groups, channels // groups * size), rstd.unsqueeze(2)
    normal = (x.reshape(grouped) - mean.unsqueeze(2)) * rstd
    g = _affine(dy, _by_channel(weight, x), None).reshape(grouped)
    dx = _input_gradient(g, normal, rstd, [2]).reshape(x.shape)
    dweight = (dy * normal.reshape(x.shape)).sum(_all_but_channels(x)) if wanted[1] else None
    return dx if wanted[0] else None, dweight, dy.sum(_all_but_channels(x)) if wanted[2] else None


def batch_norm(
    x: Tensor,
    weight: Maybe,
    bias: Maybe,
    running_mean: Maybe,
    running_variance: Maybe,
    is_training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    if is_training:
        mean, centred, variance = _moments(x, _all_but_channels(x))
        n = x.numel() // max(x.shape[1], 1)
        _update(running_mean, mean, momentum)
        _update(running_variance, variance * (n / max(n - 1, 1)), momentum)
    else:
        mean, variance = _by_channel(running_mean, x), _by_channel(running_variance, x)
        centred = x - mean
    rstd = (variance + eps).rsqrt()
    y = _affine(centred * rstd, _by_channel(weight, x), _by_channel(bias, x))
    saved = slice(None if is_training else 0)
    return y.to(x.dtype), mean.flatten()[saved], rstd.flatten()[saved]


def _update(running: Maybe, batch: Tensor, momentum: float) -> None:
    if running is not None:
        running.copy_(running * (1 - momentum) + batch.flatten() * momentum)


def batch_norm_backward(
    dy: Tensor,
    x: Tensor,
    weight: Maybe,
    running_mean: Maybe,
    running_variance: Tensor,
    mean: Maybe,
    rstd: Maybe,
    is_training: bool,
    eps: float,
    wanted: Sequence[bool],
) -> tuple[Maybe, Maybe, Maybe]:
    if not is_training:
        mean, rstd = running_mean, (running_variance + eps).rsqrt()
    dims, rstd = _all_but_channels(x), _by_channel(rstd, x)
    normal = (x - _by_channel(mean, x)) * rstd
    g = _affine(dy, _by_channel(weight, x), None)
    dx = _input_gradient(g, normal, rstd, dims) if is_training else g * rstd
    dweight = (dy * normal).sum(dims) if wanted[1] else None
    return dx if wanted[0] else None, dweight, dy.sum(dims) if wanted[2] else None
