"""Smooth functions, and softmax and its relatives."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..balls import Ball
from ..meter import Meter, accumulate, unbounded_where
from ..rounding import format_of, is_narrow
from .arithmetic import MASK, multiply, of_integers

_INF = math.inf


def distance(a: Tensor, y: Ball) -> Tensor:
    """|a - y| in place of a, where two infinities or NaNs that agree are 0 apart."""
    if y.facts.is_finite:
        return a.sub_(y.value).abs_()
    agrees = (a == y.value) | (a.isnan() & y.value.isnan())
    return a.sub_(y.value).abs_().masked_fill_(agrees, 0)


def spread(f: Callable[[Tensor], Tensor], y: Ball, low: Tensor, high: Tensor) -> Tensor:
    return torch.maximum(distance(f(low), y), distance(f(high), y))


class Smooth(NamedTuple):
    """(T7) A monotone or convex function, which is furthest from y at one of a ball's ends."""

    f: Callable[[Tensor], Tensor]
    slope: Callable[[Tensor, Tensor], Tensor] | None = None  # of x and y; spares sigma two calls
    floor: float = -_INF
    absolute: float = 0  # the further error of making it from exp, as a factor of u
    exponent: Callable[[Tensor, Tensor], Tensor] | None = None  # its share of exp's argument
    inner_steps: int = 0  # the results on the way to it, which an eager kernel may round

    def radius(self, m: Meter, y: Ball, x: Ball) -> Tensor:
        y.facts.floor = self.floor
        radius = m.own(y, 4, 2, m.pick(self.absolute * m.u, self.absolute / 4 * m.u))
        if self.inner_steps and m.rounds_steps:
            m.add_size(radius, y, self.inner_steps * m.raised(m.u_of_steps))
        if self.exponent:
            m.add_size(radius, self.exponent(x.finite, y.finite), m.pick(2 * m.u, m.u))
        if x.radius is None:
            return radius
        if self.slope and not m.is_worst and y.facts.is_finite:
            return radius.addcmul_(m.size(self.slope(x.finite, y.value)), x.radius)
        return radius.add_(m.of_reach(spread(self.f, y, *m.ends(x))))


def _times(x: Tensor, y: Tensor) -> Tensor:
    return x * y


def _sigmoid_slope(x: Tensor, y: Tensor) -> Tensor:
    return torch.addcmul(y, y, y, value=-1)


SMOOTH = {
    "exp": Smooth(torch.exp, lambda x, y: y, floor=0, exponent=_times),
    "exp2": Smooth(torch.exp2, lambda x, y: y * math.log(2), floor=0, exponent=_times),
    "expm1": Smooth(torch.expm1, absolute=8, exponent=lambda x, y: x * (y + 1)),
    "log": Smooth(torch.log, lambda x, y: x.reciprocal(), absolute=8),
    "log2": Smooth(torch.log2, absolute=8),
    "log10": Smooth(torch.log10, absolute=8),
    "log1p": Smooth(torch.log1p, absolute=8),
    "sqrt": Smooth(torch.sqrt, floor=0),
    "rsqrt": Smooth(torch.rsqrt, floor=0, inner_steps=1),
    "sigmoid": Smooth(
        torch.sigmoid,
        _sigmoid_slope,
        floor=0,
        exponent=lambda x, y: _sigmoid_slope(x, y).mul_(x),
        inner_steps=2,
    ),
    "erf": Smooth(torch.erf, lambda x, y: x.square().neg_().exp_().mul_(1.13), absolute=8),
    "erfc": Smooth(torch.erfc, floor=0, absolute=8),
    "erfinv": Smooth(torch.erfinv, absolute=8),
    "asin": Smooth(torch.asin, absolute=8),
    "acos": Smooth(torch.acos, absolute=8),
    "atan": Smooth(torch.atan, absolute=8),
    "sinh": Smooth(torch.sinh, absolute=8, exponent=_times),
    "cosh": Smooth(torch.cosh, floor=0, exponent=_times),
    "asinh": Smooth(torch.asinh, absolute=8),
    "acosh": Smooth(torch.acosh, absolute=8),
    "atanh": Smooth(torch.atanh, absolute=8),
}


_TANH = Smooth(torch.tanh, lambda x, y: 1 - y * y, absolute=8)


def hyperbolic_tangent(m: Meter, y: Ball, x: Ball) -> Tensor:
    """(T7) A kernel of a narrow dtype may use a GPU's instruction, which keeps 11 bits."""
    radius = _TANH.radius(m, y, x)
    if not (m.narrows and is_narrow(m.rounding.storage)):
        return radius
    return m.add_size(radius.mul_(1 + 2.0**-11), y, m.pick(2.0**-11, 2.0**-12))


def periodic(m: Meter, y: Ball, x: Ball) -> Tensor:
    """(T7) sin and cos have a slope of at most 1. Reducing the argument rounds it."""
    radius = accumulate(m.sized(x, m.pick(2 * m.u, m.u), 0), x.radius)
    return radius.clamp_max_(m.pick(2, 1)).add_(m.own(y, 4, 2, m.pick(8 * m.u, 2 * m.u)))


def polar(m: Meter, y: Ball, length: Ball, angle: Ball) -> Tensor | None:
    turn = Ball(torch.polar(torch.ones_like(angle.value), angle.value), None, y.facts, y.dtype)
    return multiply(m, y, length, turn.with_radius(periodic(m, turn, angle).mul_(2)))


def tangent(m: Meter, y: Ball, x: Ball) -> Tensor:
    x = x.with_radius(accumulate(m.sized(x, m.pick(2 * m.u, m.u), 0), x.radius))
    low, high = m.ends(x)
    crosses_pole = (high - low > 1) | (high.tan() < low.tan())
    return unbounded_where(crosses_pole, Smooth(torch.tan, absolute=8).radius(m, y, x))


def angle_of(m: Meter, y: Ball, a: Ball, b: Ball) -> Tensor:
    """Moving a point by r turns it by under 2 r over its length, unless it crosses the cut."""
    radius = m.own(y, 4, 2, m.pick(8 * m.u, 2 * m.u))
    if a.radius is None and b.radius is None:
        return radius
    (a_low, a_high), (b_low, b_high) = m.ends(a), m.ends(b)
    turn = (a_high - a_low + b_high - b_low) / torch.hypot(a.finite, b.finite)
    crosses = (a_low <= 0) & (a_high >= 0) & (b_low <= 0)
    return radius.add_(m.of_reach(torch.where(crosses, 2 * math.pi, turn)))


def hypotenuse(m: Meter, y: Ball, a: Ball, b: Ball) -> Tensor:
    y.facts.floor = 0
    return accumulate(accumulate(m.own(y, 4, 2), a.radius), b.radius)


def power(m: Meter, y: Ball, x: Any, exponent: Any) -> Tensor | None:
    """(T8)"""
    if not isinstance(exponent, Ball) and exponent == 2:
        return multiply(m, y, x, x)
    if not y.value.is_floating_point():
        return of_integers(m, y, x, exponent)
    is_whole = not isinstance(exponent, Ball) and float(exponent).is_integer()
    x, p = m.ball(x, is_stored=True), m.ball(exponent)
    if x.facts.floor >= 0 or (is_whole and exponent % 2 == 0):
        y.facts.floor = 0
    radius = m.own(y, 4, 2)
    if is_whole and abs(exponent) <= 4:
        m.add_size(radius, y, m.pick(abs(exponent) * m.u, m.u))
    else:
        size = y.finite.abs()
        m.add_size(radius, torch.xlogy(size, size), m.pick(4 * m.u, 2 * m.u))
        m.add_size(radius, size * p.finite, m.pick(2 * m.u, m.u))
    if x.radius is None and p.radius is None:
        return radius
    low, high = m.ends(x)
    for end in m.ends(p)[: 1 if p.radius is None else 2]:
        radius.add_(m.of_reach(spread(lambda base, end=end: base**end, y, low, high)))  # type: ignore[misc]
    return unbounded_where((low < 0) & (high > 0) & (p.value < 0), radius)


def _grown(log_y: Tensor, exponent: Tensor) -> Tensor:
    """y (exp(e) - 1), in a form that holds where y underflows or exp(e) overflows."""
    return (log_y + exponent).exp_().mul_(exponent.neg().expm1_().neg_())


def _exponent_errors(m: Meter, x: Ball, dims: Any) -> Tensor:
    """(T10) The error of each term's exponent, which is the relative error of that term."""
    shift = x.value.amax(dims, keepdim=True).nan_to_num_(0, 0, 0)
    factor = m.pick(4 * m.u, 1.5 * m.u)
    errors = m.sized(x, factor, m.sized(shift, factor, m.pick(4 * m.u, 2 * m.u)))
    if m.rounds_steps:
        narrow = m.raised(m.u_of_steps)
        m.add_size(errors, (x.value - shift).nan_to_num_(0, 0, 0), narrow).add_(narrow)
    return accumulate(errors, x.radius)


def _error_of_log_sum(m: Meter, errors: Tensor, weights: Tensor, dims: Any) -> Tensor:
    """(T10) For W the weights are the logarithms of the softmax, and for sigma its squares."""
    if m.is_worst:
        total = _grown(weights, errors).sum(dims, keepdim=True).log1p_()
    else:
        total = torch.mul(weights, errors).sum(dims, keepdim=True)
        # Past this the first-order variance says nothing, and any answer would lie within it.
        total.masked_fill_(total > 1, _INF)
    n = errors.numel() // total.numel()
    return total.add_(m.summing(n) + m.partial_sums(n))


def _settle_rows(x: Ball, y: Ball, radius: Tensor, dim: Any) -> Tensor:
    """Only a NaN among the logits must spoil a row, and then not its masked elements."""
    if x.facts.is_finite:
        return radius
    has_nan = x.value.isnan().any(dim, keepdim=True)
    radius = torch.where(has_nan, 0, radius)
    if x.radius is not None:
        radius = unbounded_where(x.radius.isinf().any(dim, keepdim=True), radius)
    return unbounded_where(y.value.isnan() & (~has_nan | (x.value <= MASK)), radius)


def _log_weights(x: Ball, dim: Any) -> Tensor:
    logs = x.value - x.value.amax(dim, keepdim=True)
    logs.sub_(logs.exp().sum(dim, keepdim=True).log_())
    return logs if x.facts.is_finite else logs.nan_to_num_(-_INF, 0, -_INF)


def softmax(m: Meter, y: Ball, x: Ball, dim: int, *options: Any) -> Tensor | None:
    """(T11)"""
    y.facts.floor = 0
    if not x.value.numel():
        return None
    errors = _exponent_errors(m, x, dim)
    weights = _log_weights(x, dim) if m.is_worst else m.size(y)
    errors.add_(_error_of_log_sum(m, errors, weights, dim).add_(m.pick(4 * m.u, 1.5 * m.u)))
    if m.is_worst:
        radius = torch.where(errors.isfinite(), _grown(weights, errors).clamp_max_(1), _INF)
    else:
        radius = errors.mul_(weights)
    # An eager kernel's term may underflow before it is divided, by a sum of at least 1.
    underflow = 2 * m.eta + (format_of(m.dtype_of_steps).tiny if m.rounds_steps else 0)
    return _settle_rows(x, y, radius.add_(m.raised(underflow)), dim)


def _own_error_of_log(m: Meter, y: Ball) -> Tensor:
    return m.own(y, 6, 2, m.pick(8 * m.u, 2 * m.u))


def log_softmax(m: Meter, y: Ball, x: Ball, dim: int, *options: Any) -> Tensor | None:
    """(T11) The result's exponent has the same error as a term's."""
    if not x.value.numel():
        return None
    errors = _exponent_errors(m, x, dim)
    logs = _log_weights(x, dim) if not y.facts.is_finite else y.value
    errors.add_(_error_of_log_sum(m, errors, logs if m.is_worst else (2 * logs).exp_(), dim))
    return _settle_rows(x, y, errors.add_(_own_error_of_log(m, y)), dim)


def log_sum_exp(m: Meter, y: Ball, x: Ball, dims: Any, keepdim: bool = False) -> Tensor | None:
    """(T10) Kernels differ on a row that sees nothing."""
    if not x.value.numel():
        return None
    logs = _log_weights(x, dims)
    weights = logs if m.is_worst else logs.mul_(2).exp_()
    radius = _error_of_log_sum(m, _exponent_errors(m, x, dims), weights, dims)
    radius = radius.reshape(y.value.shape).add_(_own_error_of_log(m, y))
    return radius if y.facts.is_finite else unbounded_where(y.value.isinf(), radius)


def log_cumsum_exp(m: Meter, y: Ball, x: Ball, dim: int) -> Tensor | None:
    """(T10) Each step of the scan may round a logarithm as large as the largest so far."""
    if not x.value.numel():
        return None
    n = x.value.shape[dim] if x.value.dim() else 1
    steps = _own_error_of_log(m, y).cummax(dim).values.mul_(n)
    return steps.add_(accumulate(m.own(x, 4, 2), x.radius).cummax(dim).values)
