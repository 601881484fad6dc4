"""Ops that are not smooth: maxima, comparisons, rounding to a grid, and sorting."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..balls import Ball
from ..meter import Meter, plus, unbounded_where
from ..rounding import format_of
from ..tape import as_list, substitute
from .functions import distance


def _at_ends(m: Meter, y: Ball, args: Any, kwargs: dict[str, Any]) -> Tensor | None:
    """How far an op that rises or falls with its float arguments moves, at their balls' ends."""
    balls = [x for x in args if isinstance(x, Ball)]
    if all(x.radius is None for x in balls):
        return None
    ends = {id(x): m.ends(x) for x in balls}
    low, high = (
        as_list(m.step.op(*substitute(args, Ball, lambda x, i=i: ends[id(x)][i]), **kwargs))[0]  # type: ignore[misc]
        for i in (0, 1)
    )
    return torch.maximum(distance(low.double(), y), distance(high.double(), y))


def monotone(m: Meter, y: Ball, *args: Any, **kwargs: Any) -> Tensor | None:
    """(T15) Kernels differ on whether a maximum passes a NaN on."""
    balls = [x for x in args if isinstance(x, Ball)]
    y.facts.is_whole = all(x.facts.is_whole for x in balls)
    y.facts.floor = min(x.facts.floor for x in balls)
    y.facts.is_extreme = len(balls) == 1 and y.value.numel() < balls[0].value.numel()
    reach = _at_ends(m, y, args, kwargs)
    radius = reach if reach is None else m.of_jump(reach) if y.facts.is_whole else m.of_reach(reach)
    return radius if y.facts.is_finite else unbounded_where(y.value.isnan(), radius)


def clamp(m: Meter, y: Ball, x: Ball, low: Any = None, high: Any = None) -> Tensor | None:
    radius = monotone(m, y, x, *[low, high][: len(m.step.args) - 1])
    limits = [m.ball(c, is_stored=True) for c in (low, high) if isinstance(c, (int, float))]
    y.facts.is_whole = y.facts.is_whole and all(c.facts.is_whole for c in limits)
    y.facts.floor = -math.inf
    if m.step.name != "aten.clamp_max":
        y.facts.floor = max(x.facts.floor, -math.inf if low is None else m.ball(low).facts.floor)
        y.facts.floor = min(y.facts.floor, math.inf if high is None else m.ball(high).facts.floor)
    for limit in limits:
        if limit.radius is not None:
            is_near = (y.value - limit.value).abs() <= 2.0**-7 * limit.value.abs()
            radius = plus(radius, is_near * limit.radius)
    return radius


def maximum(m: Meter, y: Ball, a: Ball, b: Ball) -> Tensor | None:
    radius = monotone(m, y, a, b)
    y.facts.floor = max(a.facts.floor, b.facts.floor)
    return radius


def rectified(m: Meter, y: Ball, x: Ball) -> Tensor | None:
    radius = monotone(m, y, x)
    y.facts.floor = 0
    return radius


def stepped(m: Meter, y: Ball, x: Ball, *args: Any, **kwargs: Any) -> Tensor | None:
    """(T15) round, floor and their like. The radius is the jump, and so is usually 0."""
    y.facts.is_whole = not (args or kwargs)
    y.facts.floor = 0 if x.facts.floor >= 0 else -math.inf
    jump = _at_ends(m, y, [x, *args], kwargs)
    radius = None if jump is None or not jump.any() else m.of_jump(jump)
    return radius if y.facts.is_whole or not kwargs else plus(radius, m.own(y, 4, 2))


def quantised(m: Meter, y: Ball, x: Ball, dtype: torch.dtype) -> Tensor | None:
    """Past the largest value, some casts saturate and others give NaN."""
    radius = stepped(m, y, x, dtype)
    y.facts.is_scaled_input = True
    form = format_of(dtype)
    overflows = x.value.abs() > form.largest * (1 + form.u / 4)
    return unbounded_where(overflows, radius) if overflows.any() else radius


def cast_to_integer(m: Meter, y: Ball, x: Ball) -> Tensor | None:
    if y.dtype == torch.bool:
        return compared(m, y, x, 0)
    low, high = (end.trunc() for end in m.ends(x))
    limits = torch.iinfo(y.dtype)
    jump = torch.maximum(high - y.finite, y.finite - low)
    return unbounded_where(~((low >= limits.min) & (high <= limits.max)), m.of_jump(jump))


def _ties_for_extreme(m: Meter, a: Ball, b: Ball, meets: Tensor) -> Tensor:
    """The backward of amax finds its argument by equality, which only a second candidate upsets."""
    extreme = a if a.facts.is_extreme else b
    return meets & (meets.sum_to_size(extreme.value.shape) > 1)


def compared(m: Meter, y: Ball, a: Any, b: Any) -> Tensor | None:
    """(T15) The answer is uncertain where the balls meet. x == x only asks whether x is NaN."""
    if a is b:
        return classified(m, y, a)
    a, b = m.ball(a, is_stored=True), m.ball(b, is_stored=True)
    reach = plus(m.reach(a), m.reach(b))
    seeks_extreme = m.step.is_backward and m.step.name == "aten.eq"
    if seeks_extreme and a.facts.is_extreme != b.facts.is_extreme:
        gap = (a.value - b.value).abs()
        return m.of_jump(_ties_for_extreme(m, a, b, gap <= (0 if reach is None else reach)))
    if reach is None:
        return None
    gap = (a.value * 1.0 if a.value.is_complex() else a.value.double()) - b.value * 1
    return m.of_jump((reach != 0) & ((gap.abs() <= reach) | reach.isinf()))


def ordered(m: Meter, y: Ball, a: Any, b: Any) -> Tensor | None:
    """(T15) An inequality is certain if it holds at both extremes, which respect a floor."""
    a, b = m.ball(a, is_stored=True), m.ball(b, is_stored=True)
    if a.radius is None and b.radius is None:
        return None
    (a_low, a_high), (b_low, b_high) = m.ends(a), m.ends(b)
    compare = m.step.op.overloadpacket  # type: ignore[attr-defined]
    return m.of_jump(compare(a_low, b_high) != compare(a_high, b_low))


def is_zero(m: Meter, y: Ball, x: Ball) -> Tensor | None:
    return compared(m, y, x, 0)


def classified(m: Meter, y: Ball, x: Ball) -> Tensor | None:
    """isnan and isinf, which only a value with no bound leaves open."""
    return None if x.radius is None else m.of_jump(x.radius.isinf())


def logical(m: Meter, y: Ball, *args: Any, **kwargs: Any) -> Tensor | None:
    """and, or, any and all rise with the truth of their operands."""
    balls = [x for x in args if isinstance(x, Ball)]
    if all(x.radius is None for x in balls):
        return None
    doubts = {id(x): compared(m, y, x, 0) if x.dtype != torch.bool else x.radius for x in balls}
    if "bitwise" in m.step.name and y.dtype != torch.bool:
        return unbounded_where(sum(x.radius_or_zeros() for x in balls) != 0, None)

    def outcome(assumed: bool) -> Tensor:
        def truth(x: Ball) -> Tensor:
            doubt = doubts[id(x)]
            return x.value != 0 if doubt is None else torch.where(doubt != 0, assumed, x.value != 0)

        return m.step.op(*substitute(args, Ball, truth), **kwargs)

    return m.of_jump(outcome(True) != outcome(False))


def _contested(m: Meter, x: Ball, index: Tensor, dim: int, is_stable: bool) -> Tensor | None:
    """(T15) Marks the chosen elements whose balls meet another's. Equal integers keep order."""
    if (is_stable or not x.dtype.is_floating_point) and x.radius is None or not index.numel():
        return None
    if not x.value.dim():
        return None
    low, high = (end.movedim(dim, -1) for end in m.ends(x))
    index = index.movedim(dim, -1)
    own_low, own_high = low.gather(-1, index), high.gather(-1, index)
    if index.shape[-1] == 1:
        meeting = ((low <= own_high) & (high >= own_low)).sum(-1, keepdim=True)
    else:
        low, high = (end.nan_to_num(math.inf, math.inf, -math.inf) for end in (low, high))
        starts = torch.searchsorted(
            low.sort().values.contiguous(), own_high.contiguous(), right=True
        )
        meeting = starts - torch.searchsorted(high.sort().values.contiguous(), own_low.contiguous())
    doubt = (meeting != 1) | own_low.isnan() | low.isnan().any(-1, keepdim=True)
    return unbounded_where(doubt.movedim(-1, dim), None)


def _doubt_of_choice(m: Meter, index: Ball, x: Ball, dim: Any, is_stable: bool = False) -> Any:
    if dim is None:
        flat = None if x.radius is None else x.radius.reshape(-1)
        x, dim = Ball(x.value.reshape(-1), flat, x.facts, x.dtype), 0
    chosen = index.value if index.value.dim() >= x.value.dim() else index.value.unsqueeze(dim)
    chosen = chosen.reshape(1) if chosen.dim() > x.value.dim() else chosen
    doubt = _contested(m, x, chosen, dim, is_stable)
    return None if doubt is None else doubt.reshape(index.value.shape)


def argument(m: Meter, y: Ball, x: Ball, dim: Any = None, keepdim: bool = False) -> Tensor | None:
    return _doubt_of_choice(m, y, x, dim)


def ranked(position: int) -> Callable[..., Any]:
    """An op that returns values and their indices, and has its dim at some position."""

    def rule(m: Meter, y: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(y, list):
            return monotone(m, y, *args, **kwargs)
        dim = args[position] if position < len(args) else kwargs.get("dim", -1)
        doubt = _doubt_of_choice(m, y[1], args[0], dim, bool(kwargs.get("stable")))
        return [monotone(m, y[0], *args, **kwargs), doubt]

    return rule


def pooled(m: Meter, ys: list[Ball], x: Ball, *args: Any, **kwargs: Any) -> list[Tensor | None]:
    """An op that returns windows' maxima and their places. A place is certain if it wins with every
    winner lowered and all else raised."""
    y, index = ys
    radius = monotone(m, y, x, *args, **kwargs)
    if x.radius is None or not y.value.numel():
        return [radius, None]
    low, high = m.ends(x)[:: -1 if "min" in m.step.name else 1]
    _, hopeful = m.step.op(high, *args, **kwargs)
    rivals = m.step.op(torch.where(_winners(m, x, index, args), low, high), *args, **kwargs)[1]
    return [radius, unbounded_where((rivals != index.value) | (hopeful != index.value), None)]


def _winners(m: Meter, x: Ball, index: Ball, args: Any) -> Tensor:
    marks = torch.zeros_like(x.value, dtype=torch.bool, memory_format=torch.contiguous_format)
    if "pool" not in m.step.name:
        return marks.scatter(args[0], index.value, True)
    start = -3 if "3d" in m.step.name else -2
    return marks.flatten(start).scatter(-1, index.value.flatten(start), True).view(marks.shape)


def searched(m: Meter, y: Ball, a: Any, b: Any, **kwargs: Any) -> Tensor | None:
    """searchsorted and bucketize rise with one argument, and fall with the other."""
    if not any(isinstance(x, Ball) and x.radius is not None for x in (a, b)):
        return None
    named = {name: x.value if isinstance(x, Ball) else x for name, x in kwargs.items()}
    (a_low, a_high), (b_low, b_high) = (
        m.ends(x) if isinstance(x, Ball) else (x, x) for x in (a, b)
    )
    return m.of_jump((m.step.op(a_low, b_high, **named) - m.step.op(a_high, b_low, **named)).abs())
