"""One step of AdamW, which returns nothing: it updates the parameter and both moments in place."""

import math

import torch
from torch import Tensor

RATE, BETA1, BETA2, EPS, DECAY = 0.01, 0.9, 0.999, 1e-8, 0.1


def reference(p: Tensor, grad: Tensor, m: Tensor, v: Tensor, step: int) -> None:
    """As in the paper."""
    m.copy_(BETA1 * m + (1 - BETA1) * grad.float())
    v.copy_(BETA2 * v + (1 - BETA2) * grad.float() ** 2)
    m_hat, v_hat = m / (1 - BETA1**step), v / (1 - BETA2**step)
    p.copy_(p.float() - RATE * (m_hat / (v_hat.sqrt() + EPS) + DECAY * p.float()))


def kernel(p: Tensor, grad: Tensor, m: Tensor, v: Tensor, step: int) -> None:
    """Moves the bias corrections into scalars, and makes each update in place."""
    wide = grad.float()
    m.lerp_(wide, 1 - BETA1)
    v.mul_(BETA2).addcmul_(wide, wide, value=1 - BETA2)
    root = math.sqrt(1 - BETA2**step)
    size = RATE * root / (1 - BETA1**step)
    p.copy_(p.float().mul_(1 - RATE * DECAY).addcdiv_(m, v.sqrt().add_(EPS * root), value=-size))


def make_inputs(size: int, step: int, dtype: torch.dtype) -> dict[str, Tensor | int]:
    """The moments are f32, whatever the parameter is."""
    p, grad = (torch.randn(size, dtype=dtype) for _ in range(2))
    return {"p": p, "grad": grad, "m": torch.randn(size), "v": torch.rand(size), "step": step}
