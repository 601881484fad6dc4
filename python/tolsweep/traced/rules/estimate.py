"""(T18) The radius of an op that has no rule, from how it answers to noise. This is no bound."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from ..balls import Ball
from ..meter import Meter, unbounded_where
from ..rounding import is_continuous, widened
from ..tape import as_list, substitute, substitute_named
from .functions import distance

_RUNS = 4
_MARGIN = 4


def estimate(m: Meter, y: Any, *args: Any, **kwargs: Any) -> Any:
    balls: list[Ball] = []
    substitute([*args, *kwargs.values()], Ball, balls.append)
    results = as_list(y)
    if any(x.radius is not None and not is_continuous(x.dtype) for x in balls):
        m.tip()
    radii: list[Tensor | None] = [None] * len(results)
    if any(each and is_continuous(each.dtype) for each in (*balls, *results)):
        n = max([1, *(length for x in balls for length in x.value.shape)])
        noise = torch.Generator().manual_seed(0)
        runs = [_noisy_run(m, args, kwargs, n, noise) for _ in range(_RUNS)]
        if m.u >= 2.0**-24:
            runs += _narrow_run(m, args, kwargs, torch.float32)
        if m.rounds_steps:
            runs += _narrow_run(m, args, kwargs, m.dtype_of_steps)
        radii = [
            each and _radius(m, each, [run[i] for run in runs], n) for i, each in enumerate(results)
        ]
    return radii if isinstance(y, list) else radii[0]


def _noisy_run(m: Meter, args: Any, kwargs: Any, n: int, noise: torch.Generator) -> list[Any]:
    def shaken(x: Ball) -> Tensor:
        if not is_continuous(x.dtype):
            return x.value
        size = x.finite.abs() * max(m.u * math.sqrt(n), m.u_of_steps)
        if x.radius is not None:
            size += x.radius if m.is_worst else x.radius.sqrt()
        draw = torch.rand(size.shape, generator=noise, dtype=torch.float64).mul_(2).sub_(1)
        return x.value + size * (draw.sign() * 0.5 + draw).to(size.device)

    try:
        named = substitute_named(kwargs, Ball, shaken)
        return as_list(m.step.op(*substitute(args, Ball, shaken), **named))
    except RuntimeError:
        return [None] * len(m.step.results)


def _narrow_run(m: Meter, args: Any, kwargs: Any, dtype: torch.dtype) -> list[list[Any]]:
    """Noise on the inputs misses what cancels inside an op, which a run in a real dtype shows."""

    def narrow(x: Ball) -> Tensor:
        return x.value.to(dtype) if x.value.is_floating_point() else x.value

    try:
        results = m.step.op(
            *substitute(args, Ball, narrow), **substitute_named(kwargs, Ball, narrow)
        )
    except RuntimeError:
        return []
    return [substitute(as_list(results), Tensor, lambda y: y.to(widened(y.dtype)))]


def _radius(m: Meter, y: Ball, runs: list[Any], n: int) -> Tensor:
    if any(run is None or run.shape != y.value.shape for run in runs):
        return m.scalar(math.inf)
    if not is_continuous(y.dtype):
        return unbounded_where(torch.stack([run != y.value for run in runs]).any(0), None)
    changes = [
        (run - y.value).abs() if y.value.is_complex() else distance(run.clone(), y) for run in runs
    ]
    sigma = torch.stack(changes).square_().mean(0).sqrt_().add_(y.finite.abs(), alpha=2 * m.u)
    # Four runs may all miss an element, and such ops are often accurate only in norm.
    usual = sigma.nan_to_num(0, 0, 0).mean() if sigma.numel() else 0
    if m.is_worst:
        return sigma.add_(usual).mul_(_MARGIN * math.sqrt(max(n, _MARGIN))).add_(m.eta)
    return sigma.add_(usual).add_(m.eta).square_()
