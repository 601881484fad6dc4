"""Addition, multiplication and division."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from ..balls import Ball
from ..meter import Meter, accumulate, peak_of, plus, unbounded_where

MASK = -1e4  # adding this or less hides an element, and a kernel may never read it


def _holds_whole_numbers(x: Ball) -> bool:
    return x.facts.is_whole or (x.radius is None and bool((x.finite.frac() == 0).all()))


def _is_exact(m: Meter, y: Ball, a: Ball, b: Ball) -> bool:
    """Whole numbers add and multiply exactly, as a mask's or a zero point's do."""
    if not y.value.is_floating_point():
        return not y.value.is_complex()
    if not any(x.facts.is_whole and x.value.dim() >= min(y.value.dim(), 1) for x in (a, b)):
        return False
    y.facts.is_whole = (
        _holds_whole_numbers(a)
        and _holds_whole_numbers(b)
        and max(peak_of(x.finite) for x in (y, a, b)) * m.u < 1
    )
    return y.facts.is_whole


def _times(m: Meter, x: Ball, factor: Any) -> Ball:
    if factor == 1:
        return x
    scaled = Ball(x.value * factor, None, x.facts.copy(), x.dtype)
    scaled.facts.floor, scaled.facts.is_whole = -math.inf, False
    return scaled.with_radius(multiply(m, scaled, x, factor))


def _is_broadcast(x: Ball, y: Ball) -> bool:
    """A sum that many results share cannot have started from any one's other operand."""
    return bool(x.value.numel() < y.value.numel() or 0 in x.value.stride())


def _sum_of_two(m: Meter, y: Ball, a: Ball, b: Ball) -> Tensor | None:
    """(T3) Each operand may also pass through the additions that made the other."""
    if _is_exact(m, y, a, b):
        return plus(a.radius, b.radius)
    y.facts.terms = sum(1 if _is_broadcast(x, y) else x.facts.terms for x in (a, b))
    y.facts.is_product = is_product = a.facts.is_product or b.facts.is_product
    large, small = (a, b) if a.value.shape == y.value.shape else (b, a)

    def factor(other: Ball) -> float:
        is_chain = other.facts.terms > 1 and not _is_broadcast(other, y)
        chained = m.summing(other.facts.terms, is_product) if is_chain else 0
        return m.pick(2 * m.u, math.sqrt(2) * m.u) + float(chained)

    if small.value.numel() < y.value.numel():
        lesser = accumulate(m.sized(small, factor(large), m.raised(m.eta)), small.radius)
        radius = accumulate(m.sized(large, factor(small), lesser), large.radius)
    else:
        radius = m.sized(large, factor(small), m.raised(m.eta))
        m.add_size(radius, small, factor(large))
        accumulate(accumulate(radius, a.radius), b.radius)
    if y.facts.is_finite or y.value.is_complex():
        return radius
    return unbounded_where(y.value.isnan() & ((a.value <= MASK) | (b.value <= MASK)), radius)


def add(m: Meter, y: Ball, a: Any, b: Any, alpha: Any = 1) -> Tensor | None:
    a, b = m.ball(a), _times(m, m.ball(b), alpha)
    y.facts.floor = (a.facts.floor + b.facts.floor) * (1 - 2.0**-7)
    y.facts.floor = y.facts.floor if y.facts.floor >= 0 else -math.inf
    return _sum_of_two(m, y, a, b)


def subtract(m: Meter, y: Ball, a: Any, b: Any, alpha: Any = 1) -> Tensor | None:
    return _sum_of_two(m, y, m.ball(a), _times(m, m.ball(b), alpha))


def subtract_from(m: Meter, y: Ball, a: Any, b: Any, alpha: Any = 1) -> Tensor | None:
    return subtract(m, y, b, a, alpha)


def _add_inherited(m: Meter, radius: Tensor, a: Ball, b: Ball) -> Tensor:
    """(T5) ra (|b| + rb) + rb |a|. In a square the two errors are one, and add before squaring."""
    if a is b and a.radius is not None:
        return radius.addcmul_(a.radius, m.sized(a, m.pick(2, 2), a.radius))
    if a.radius is not None:
        radius.addcmul_(a.radius, m.size(b) if b.radius is None else m.sized(b, 1, b.radius))
    if b.radius is not None:
        radius.addcmul_(b.radius, m.size(a))
    return radius


def may_be_zero(m: Meter, x: Ball) -> Tensor:
    """Whether a kernel may skip the terms that x multiplies, as it skips those that are masked."""
    reach = m.reach(x)
    return x.value.abs() <= (0 if reach is None else reach) + 2.0**-24 * (x.radius is not None)


def _allow_regrouping(m: Meter, radius: Tensor, y: Ball, a: Ball, b: Ball, b_peak: float) -> None:
    """(T5) A kernel may make (p q) b as p (q b), and that inner product may leave the range."""
    a_peak = peak_of(a.finite)
    y.facts.largest_factor = max(a_peak, b_peak)
    for inner, outer in ((a.facts.largest_factor, b_peak), (b.facts.largest_factor, a_peak)):
        m.may_overflow |= inner * outer >= m.range
        if inner > 1:
            radius.add_(m.size(y).clamp_max_(m.eta * inner))


def multiply(m: Meter, y: Ball, a: Any, b: Any) -> Tensor | None:
    is_scaling = not isinstance(b, Ball)
    a, b = m.ball(a), m.ball(b)
    if a is b or min(a.facts.floor, b.facts.floor) >= 0:
        y.facts.floor = 0
    y.facts.is_scaled_input = a.facts.is_scaled_input and b.facts.is_scaled_input
    if is_scaling:
        y.facts.terms, y.facts.is_product = a.facts.terms, a.facts.is_product
    if _is_exact(m, y, a, b):
        if a.radius is None and b.radius is None:
            return None
        return _add_inherited(m, torch.zeros_like(y.value, dtype=torch.float64), a, b)
    scale = 2 if y.value.is_complex() else 1
    radius = _add_inherited(m, m.own(y, 2 * scale, 1.5 * scale), a, b)
    if m.is_worst:
        _allow_regrouping(m, radius, y, a, b, peak_of(b.finite))
    if y.facts.is_finite:
        return radius
    return unbounded_where(~y.value.isfinite() & (may_be_zero(m, a) | may_be_zero(m, b)), radius)


def _least_divisor(m: Meter, b: Ball) -> Tensor:
    """The size of the least divisor that a kernel may hold. A count is at least 1."""
    if b.radius is None or not m.is_worst:
        return m.size(b.value if b.value.is_complex() else b.value.double())
    floor = max(b.facts.floor, 0 if b.dtype.is_floating_point or b.dtype.is_complex else 1)
    return (b.value.abs() - b.radius).clamp_min_(floor)


def divide(m: Meter, y: Ball, a: Any, b: Any, *, rounding_mode: str | None = None) -> Tensor | None:
    """(T6)"""
    if rounding_mode:
        return of_integers(m, y, a, b)
    is_scaling = not isinstance(b, Ball)
    if is_scaling and b == 0:
        return None
    a, b = m.ball(a), m.ball(b)
    if min(a.facts.floor, b.facts.floor) >= 0:
        y.facts.floor = 0
    y.facts.is_scaled_input = a.facts.is_scaled_input and b.facts.is_scaled_input
    if is_scaling:
        y.facts.terms, y.facts.is_product = a.facts.terms, a.facts.is_product
    radius = m.own(y, 4, 1.5)
    if m.is_worst:
        m.add_size(radius, a, m.eta)
        _allow_regrouping(m, radius, y, a, b, peak_of((1 / b.finite).nan_to_num(0, 0, 0)))
    inherited = a.radius
    if b.radius is not None:
        inherited = accumulate(m.size(y).mul_(b.radius), a.radius)
    if inherited is not None:
        radius.addcdiv_(inherited, _least_divisor(m, b))
    if y.facts.is_finite or is_scaling:
        return radius
    return unbounded_where(y.value.isnan() & ~a.value.isnan() & ~b.value.isnan(), radius)


def reciprocal(m: Meter, y: Ball, x: Ball) -> Tensor | None:
    return divide(m, y, 1.0, x)


def of_integers(m: Meter, y: Ball, *operands: Any) -> Tensor | None:
    """An elementwise op that is exact, but about which nothing is known once an operand changes."""
    radii = [x.radius for x in operands if isinstance(x, Ball) and x.radius is not None]
    if not radii:
        return None
    doubt = sum(radii[1:], radii[0]) != 0
    return m.of_jump(doubt) if y.dtype == torch.bool else unbounded_where(doubt, None)
