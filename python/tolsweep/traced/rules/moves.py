"""Ops that make or move values and round none: factories, copies, casts and indexing."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..balls import Ball, coarser
from ..meter import Meter, peak_of, plus, unbounded_where
from ..rounding import format_of, is_continuous, is_fp8
from ..tape import as_list, substitute
from .jumps import cast_to_integer


def _balls_in(args: Sequence[Any]) -> list[Ball]:
    return [x for arg in args for x in as_list(arg) if isinstance(x, Ball)]


def _indices(args: Sequence[Any], positions: Sequence[int]) -> list[Ball]:
    return _balls_in([arg for i, arg in enumerate(args) if i not in positions])


def tip_if_uncertain(m: Meter, args: Sequence[Any], positions: Sequence[int]) -> None:
    """(T15) An index that rounding can change may send a value anywhere."""
    if any(x.radius is not None and not is_continuous(x.dtype) for x in _indices(args, positions)):
        m.tip()


def on_radii(
    m: Meter,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    positions: Sequence[int],
    part: Callable[[Ball], Tensor],
) -> Tensor:
    """The step's own op on a part of each argument that holds data, and on the same indices."""
    changed = substitute(args, Ball, lambda x: x.value)
    for i in positions:
        if i < len(args) and isinstance(args[i], (Ball, list)):
            [changed[i]] = substitute([args[i]], Ball, part)
        elif i < len(args):
            changed[i] = float(part(m.ball(args[i], is_stored=True)))
    return m.step.op(*changed, **kwargs)


def _inherit(y: Ball, sources: Sequence[Ball]) -> None:
    is_finite = y.facts.is_finite
    y.facts = sources[0].facts.copy()
    for source in sources[1:]:
        y.facts.admit(source.facts)
    y.facts.is_finite = is_finite


def moved(*positions: int) -> Callable[..., Tensor | None]:
    """(T1) An op that moves the elements of the arguments at some positions, among zeros."""

    def rule(m: Meter, y: Ball, *args: Any, **kwargs: Any) -> Tensor | None:
        tip_if_uncertain(m, args, positions)
        given = [x for i in positions if i < len(args) for x in as_list(args[i])]
        sources = [m.ball(x, is_stored=True) for x in given]
        _inherit(y, sources)
        y.facts.floor = min(y.facts.floor, 0)
        if all(x.radius is None for x in sources):
            return None
        return on_radii(m, args, kwargs, positions, Ball.radius_or_zeros)

    return rule


def _range_of(m: Meter, x: Ball) -> Tensor:
    """The furthest that any element of x may be from any other. It is finite if x's radii are."""
    if not x.facts.is_finite or not x.value.numel() or x.value.is_complex():
        return m.scalar(math.inf)
    low, high = m.ends(x)
    return m.of_jump(high.max() - low.min())


def gather(m: Meter, y: Ball, x: Ball, dim: int, index: Ball, **_: Any) -> Tensor | None:
    """(T15) An index that rounding can change spoils only the element that it fetches."""
    _inherit(y, [x])
    radius = None if x.radius is None else x.radius.gather(dim, index.value)
    if index.radius is None:
        return radius
    return plus(radius, torch.where(index.radius != 0, _range_of(m, x), 0))


def scatter(m: Meter, y: Ball, x: Ball, dim: int, index: Ball, source: Any, **kwargs: Any) -> Any:
    """(T15) An uncertain index moves its source to anywhere in its row."""
    if kwargs:
        return torch.full_like(y.finite, math.inf)
    radius = moved(0, 3)(m, y, x, dim, index.with_radius(None), source)
    if index.radius is None:
        return radius
    if index.value.dim() and y.value.select(dim, 0).shape != index.value.select(dim, 0).shape:
        m.tip()
        return radius
    uncertain = (index.radius != 0).any(dim, keepdim=True)
    values = [m.ball(source), x]
    largest = sum(max(map(peak_of, m.ends(each))) for each in values)
    return plus(radius, m.of_jump(torch.where(uncertain, m.scalar(largest), 0)))


def same(m: Meter, y: Ball, x: Ball, *_: Any, **__: Any) -> Tensor | None:
    _inherit(y, [x])
    return x.radius


def negated(m: Meter, y: Ball, x: Ball) -> Tensor | None:
    _inherit(y, [x])
    y.facts.floor = -math.inf
    return x.radius


def absolute(m: Meter, y: Ball, x: Ball) -> Tensor | None:
    _inherit(y, [x])
    y.facts.floor, y.facts.terms = max(x.facts.floor, 0), 1
    return plus(x.radius, m.own(y, 4, 2)) if x.value.is_complex() else x.radius


def joined(m: Meter, y: Ball, *parts: Ball) -> Tensor | None:
    """A complex number's radius bounds the modulus of its error."""
    radii = [m.narrowed(part, part.facts.pending).radius for part in parts]
    if len(parts) == 2:
        return plus(*radii)
    return None if radii[0] is None else radii[0].sum(-1)


def parted(m: Meter, y: Ball, x: Ball) -> Tensor | None:
    return None if x.radius is None else x.radius.unsqueeze(-1)


def where(m: Meter, y: Ball, condition: Ball, a: Any, b: Any) -> Tensor | None:
    """(T15) Where the condition is uncertain, the kernel may hold either side."""
    a, b = m.ball(a, is_stored=True), m.ball(b, is_stored=True)
    _inherit(y, [a, b])
    if a.radius is None and b.radius is None and condition.radius is None:
        return None
    ra, rb = a.radius_or_zeros(), b.radius_or_zeros()
    radius = torch.where(condition.value, ra, rb)
    if condition.radius is None:
        return radius
    gap = torch.where(a.value == b.value, 0, (a.value * 1.0 - b.value * 1.0).abs())
    return torch.where(condition.radius != 0, m.of_jump(gap) + torch.maximum(ra, rb), radius)


def cast(m: Meter, y: Ball, x: Ball, **_: Any) -> Tensor | None:
    """(T2) A cast between floats changes no value. It permits a rounding to the narrower dtype."""
    if not is_continuous(y.dtype) and is_continuous(x.dtype):
        return cast_to_integer(m, y, m.narrowed(x, x.facts.pending))
    _inherit(y, [x])
    if y.dtype.is_floating_point and x.dtype != torch.bool and not m.step.parent:
        is_computed = x.radius is not None and x.dtype.is_floating_point and not is_fp8(x.dtype)
        narrower = coarser(y.dtype, x.dtype if x.dtype.is_floating_point else None)
        if y.dtype != x.dtype and (is_computed or narrower == y.dtype):
            x = _permit(m, y, x, narrower)
    return None if x.radius is None else x.radius.to(y.value.device)


def _permit(m: Meter, y: Ball, x: Ball, dtype: Any) -> Ball:
    """Only one rounding can be pending, so an earlier one to another dtype is charged now."""
    if format_of(dtype).u <= m.rounding.u:
        return x
    y.facts.pending = dtype
    return x if x.facts.pending == dtype else m.narrowed(x, x.facts.pending)


def filled(m: Meter, y: Ball, *_: Any, **__: Any) -> Tensor | None:
    """A tensor of one constant, which a kernel may hold in the nominal dtype or in f32."""
    if not y.value.numel() or y.value.is_complex():
        return None
    constant = m.ball(y.value[(0,) * y.value.dim()].item(), is_stored=True)
    y.facts = constant.facts
    if not y.dtype.is_floating_point or constant.radius is not None:
        return constant.radius
    return m.narrowed(Ball(constant.value, None, y.facts, y.dtype), y.dtype).radius


def spaced(m: Meter, y: Ball, *_: Any, **__: Any) -> Tensor | None:
    """arange and its like: a kernel makes each element as start + i step."""
    if not y.dtype.is_floating_point:
        return None
    y.facts.pending = y.dtype
    largest = peak_of(y.finite)
    y.facts.is_whole = bool((y.finite.frac() == 0).all()) and largest * m.u < 1
    return None if y.facts.is_whole else m.scalar(m.pick(4 * m.u * largest, m.u * largest))


def exact(m: Meter, y: Any, *_: Any, **__: Any) -> Any:
    for each in as_list(y):
        each.facts.is_whole = each.facts.is_scaled_input = True
    return [None] * len(y) if isinstance(y, list) else None


def steered(m: Meter, y: Any, *args: Any, **_: Any) -> Any:
    """(T15) An op whose result's shape or course depends on its arguments' exact values."""
    if any(x.radius is not None for x in _balls_in(args)):
        m.tip()
    return [None] * len(y) if isinstance(y, list) else None


def reinterpreted(m: Meter, y: Ball, x: Ball, *_: Any) -> Tensor | None:
    """The bits of a value mean something only if a kernel must hold the same ones."""
    if x.radius is None:
        return None
    low, high = (end.to(x.dtype).double() for end in m.ends(x))
    doubt = low != high
    return unbounded_where(doubt if doubt.shape == y.value.shape else doubt.any(), None)
