"""A language model's last layer and its loss, without ever holding all the logits."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

CHUNK = 8  # tokens
IGNORED = -100


def reference(x: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    return F.cross_entropy(F.linear(x.float(), weight.float()), target, ignore_index=IGNORED)


class LinearCrossEntropy(torch.autograd.Function):
    """The forward pass also makes the gradients, while it has each chunk's logits."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, target: Tensor) -> Tensor:
        kept = (target != IGNORED).nonzero()[:, 0]
        loss, dx, dweight = (
            torch.zeros(shape, device=x.device) for shape in ((), x.shape, weight.shape)
        )
        for rows in kept.split(CHUNK):
            log_p = (x[rows].float() @ weight.float().T).log_softmax(-1)
            loss -= log_p.gather(1, target[rows, None]).sum()
            dlogits = log_p.exp() - F.one_hot(target[rows], len(weight))
            dx[rows] = dlogits @ weight.float()
            dweight += dlogits.T @ x[rows].float()
        context.save_for_backward(dx / len(kept), dweight / len(kept))
        return loss / len(kept)

    @staticmethod
    def backward(context: Any, dloss: Tensor) -> tuple[Tensor, Tensor, None]:
        dx, dweight = context.saved_tensors
        return dloss * dx, dloss * dweight, None


def kernel(x: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    return LinearCrossEntropy.apply(x, weight, target)


def make_inputs(tokens: int, width: int, vocabulary: int, dtype: torch.dtype) -> tuple[Tensor, ...]:
    x = torch.randn(tokens, width, dtype=dtype, requires_grad=True)
    weight = (torch.randn(vocabulary, width) / width**0.5).to(dtype).requires_grad_()
    target = torch.randint(vocabulary, (tokens,))
    target[1:][torch.rand(tokens - 1) < 0.2] = IGNORED  # one stays, or the mean would be 0 / 0
    return x, weight, target
