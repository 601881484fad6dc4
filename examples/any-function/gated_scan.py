"""The recurrence h[t] = exp(g[t]) h[t - 1] + x[t], for gates g <= 0."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

CHUNK = 8  # steps


def reference(x: Tensor, g: Tensor, h0: Tensor) -> Tensor:
    h, states = h0, []
    for t in range(len(x)):
        h = g[t].float().exp() * h + x[t]
        states.append(h)
    return torch.stack(states).to(x.dtype)


def decays(g: Tensor) -> Tensor:
    """At [t, s], exp(g[s + 1] + ... + g[t]): how much of x[s] is left at step t.

    A difference of two running sums would be quicker, but it cancels where the gates are large.
    """
    t = torch.arange(len(g), device=g.device)[:, None, None]
    s = t.transpose(0, 1)
    sums = torch.where(t > s, g[:, None], 0).cumsum(0)
    return sums.masked_fill(t < s, -math.inf).exp()


def scan(x: Tensor, g: Tensor, h: Tensor) -> Tensor:
    """Makes all the states of a chunk at once, and carries the last one to the next chunk."""
    chunks = []
    for start in range(0, len(x), CHUNK):
        xs, gs = x[start : start + CHUNK].float(), g[start : start + CHUNK].float()
        chunks.append((decays(gs) * xs).sum(1) + gs.cumsum(0).exp() * h)
        h = chunks[-1][-1]
    return torch.cat(chunks)


class GatedScan(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, g: Tensor, h0: Tensor) -> Tensor:
        h = scan(x, g, h0)
        context.save_for_backward(g, torch.cat([h0[None], h[:-1]]))
        return h.to(x.dtype)

    @staticmethod
    def backward(context: Any, dy: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """dh[t] = exp(g[t + 1]) dh[t + 1] + dy[t] is the same scan, from the other end."""
        g, previous = context.saved_tensors
        dh = scan(dy.flip(0), g.roll(-1, 0).flip(0), torch.zeros(())).flip(0)
        dprevious = dh * g.float().exp()
        return dh, dprevious * previous, dprevious[0]


def kernel(x: Tensor, g: Tensor, h0: Tensor) -> Tensor:
    return GatedScan.apply(x, g, h0)


def make_inputs(steps: int, width: int, dtype: torch.dtype) -> tuple[Tensor, ...]:
    x = torch.randn(steps, width, dtype=dtype, requires_grad=True)
    g = F.logsigmoid(torch.randn(steps, width) + 2).to(dtype).requires_grad_()
    return x, g, torch.randn(width, requires_grad=True)
