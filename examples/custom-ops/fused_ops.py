"""Fused ops that tolsweep does not know: the plain formula of each, and a kernel for it.

A reference gets fp64 tensors, and must compute in the dtype that it gets.
"""

from __future__ import annotations

import torch
from torch import Tensor


def swiglu(gate: Tensor, up: Tensor, beta: float) -> Tensor:
    return gate * torch.sigmoid(beta * gate) * up


def fused_swiglu(gate: Tensor, up: Tensor, beta: float) -> Tensor:
    """As a fused kernel does it: in f32, with one rounding at the end."""
    g = gate.float()
    return (g / (1 + torch.exp(-beta * g)) * up.float()).to(gate.dtype)


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    total = x + residual
    return total * torch.rsqrt(total.square().mean(-1, keepdim=True) + eps) * weight, total


def fused_add_rms_norm(
    x: Tensor, residual: Tensor, weight: Tensor, eps: float
) -> tuple[Tensor, Tensor]:
    """As in serving engines, the sum is stored first, and the norm reads it back."""
    total = x + residual
    y = torch.nn.functional.rms_norm(total.float(), weight.shape, weight.float(), eps)
    return y.to(x.dtype), total


def rotary(q: Tensor, positions: Tensor, theta: float) -> Tensor:
    """Turns element i of each head, with element i + half, by position * theta^(-i / half)."""
    half = q.shape[-1] // 2
    frequencies = theta ** (-torch.arange(half, dtype=q.dtype, device=q.device) / half)
    angles = positions.to(q.dtype)[:, None, None] * frequencies
    cos, sin = angles.cos(), angles.sin()
    first, second = q[..., :half], q[..., half:]
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def fused_rotary(q: Tensor, positions: Tensor, theta: float) -> Tensor:
    """The angles are in f32, so their error grows with the position."""
    return rotary(q.float(), positions, theta).to(q.dtype)
