"""A mixture of experts: each token is multiplied by the matrices of the experts chosen for it."""

import torch
from torch import Tensor

CHOICES = 2  # experts for each token


def reference(x: Tensor, weights: Tensor, gates: Tensor, chosen: Tensor) -> Tensor:
    """Every expert sees every token, and the chosen ones are picked afterwards."""
    products = torch.einsum("ti,eio->teo", x.float(), weights.float())
    picked = products.take_along_dim(chosen[..., None], dim=1)
    return (gates[..., None] * picked).sum(1).to(x.dtype)


def kernel(x: Tensor, weights: Tensor, gates: Tensor, chosen: Tensor) -> Tensor:
    """Sorts the tokens by expert, so that each expert makes one product, of its own tokens."""
    order = chosen.flatten().argsort(stable=True)
    tokens = order // CHOICES
    counts = chosen.flatten().bincount(minlength=len(weights))
    groups = x.float()[tokens].split(counts.tolist())
    products = torch.cat([groups[e] @ matrix for e, matrix in enumerate(weights.float())])
    gated = products * gates.flatten()[order, None]
    return gated.new_zeros(len(x), gated.shape[1]).index_add(0, tokens, gated).to(x.dtype)


def make_inputs(
    tokens: int, experts: int, inner: int, outer: int, dtype: torch.dtype
) -> tuple[Tensor, ...]:
    x = torch.randn(tokens, inner, dtype=dtype, requires_grad=True)
    weights = torch.randn(experts, inner, outer, dtype=dtype, requires_grad=True)
    scores, chosen = torch.randn(tokens, experts).topk(CHOICES)
    return x, weights, scores.softmax(-1).requires_grad_(), chosen
