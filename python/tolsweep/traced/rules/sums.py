"""Sums, scans, scatters that add, and products of matrices."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..balls import Ball
from ..meter import Meter, accumulate, peak_of, plus, unbounded_where
from ..rounding import format_of, is_fp8, is_narrow
from .arithmetic import may_be_zero
from .functions import distance
from .moves import on_radii, tip_if_uncertain

Linear = Callable[[Tensor], Tensor]
Bilinear = Callable[[Tensor, Tensor], Tensor]


def _finish_sum(m: Meter, radius: Tensor, total: Tensor, factor: Any, n: Any) -> Tensor:
    """Adds (B5)'s term in the sum itself, and (B6)'s for underflow."""
    if m.is_worst:
        return radius.add_(2 * (n + 2) * m.eta)
    if isinstance(factor, Tensor):
        return radius.addcmul_(m.size(total), factor).add_(n * m.eta**2)
    return m.add_size(radius, total, factor).add_(n * m.eta**2)


def _of_sum(m: Meter, y: Ball, x: Ball, f: Linear, n: int, total: Tensor) -> Tensor | None:
    """(T12) A sum of sums may be made as one long sum."""
    y.facts.floor = 0 if x.facts.floor >= 0 else -math.inf
    inherited = None if x.radius is None else f(x.radius)
    if not (y.value.is_floating_point() or y.value.is_complex()):
        return inherited
    y.facts.terms, y.facts.is_product = n * x.facts.terms, x.facts.is_product
    factor = m.summing(y.facts.terms, x.facts.is_product) + m.partial_sums(n)
    sizes = f(m.size(x))
    if m.is_worst:
        sizes.masked_fill_(sizes >= m.range, math.inf)
    radius = accumulate(sizes.mul_(factor), inherited, 1 + factor)
    return _finish_sum(m, radius, total, factor, n)


def _reduction(y: Ball, x: Ball, dims: Any) -> tuple[Linear, int]:
    n = x.value.numel() // max(y.value.numel(), 1)
    return lambda t: t.sum(dims).reshape(y.value.shape), n


def total(m: Meter, y: Ball, x: Ball, dims: Any = None, *_: Any, **__: Any) -> Tensor | None:
    return _of_sum(m, y, x, *_reduction(y, x, dims), y.finite)


def mean(m: Meter, y: Ball, x: Ball, dims: Any = None, *_: Any, **__: Any) -> Tensor:
    f, n = _reduction(y, x, dims)
    radius = _of_sum(m, y, x, f, n, y.finite * n)
    own = m.own(y, 2, 1.5)
    return accumulate(own, radius, 1 / m.raised(n)) if n else own.fill_(math.inf)


def cumulative_sum(m: Meter, y: Ball, x: Ball, dim: int, **_: Any) -> Tensor | None:
    """(T12) An element's partial sums are the prefixes before it."""
    if not x.value.numel():
        return None
    largest = y.finite if m.is_worst else y.finite.abs().cummax(dim).values
    n = x.value.shape[dim] if x.value.dim() else 1
    radius = _of_sum(m, y, x, lambda t: t.cumsum(dim), n, largest)
    y.facts.terms = 1
    return radius


def scattered_sum(*positions: int) -> Callable[..., Tensor | None]:
    """(T12) An op that adds up elements of the arguments at some positions, with weights that are
    at most 1. Running it on ones counts each result's terms."""

    def rule(m: Meter, y: Ball, *args: Any, **kwargs: Any) -> Tensor | None:
        tip_if_uncertain(m, args, positions)
        scale = m.raised(max(abs(kwargs.pop("alpha", 1)), 1))

        def f(part: Callable[[Ball], Tensor]) -> Tensor:
            return on_radii(m, args, kwargs, positions, part) * scale

        data = [args[i] for i in positions if isinstance(args[i], Ball)]
        is_exact = all(x.radius is None for x in data)
        inherited = None if is_exact else f(Ball.radius_or_zeros)
        if not y.value.is_floating_point():
            return inherited
        n = f(lambda x: torch.ones_like(x.finite)) * max(x.facts.terms for x in data)
        factor = m.summing(n, any(x.facts.is_product for x in data)) + m.partial_sums(n)
        radius = accumulate(f(m.size).mul_(factor), inherited)
        return _finish_sum(m, radius, y.finite, factor, n)

    return rule


def reduced_into(m: Meter, y: Ball, how: str, *args: Any, **kwargs: Any) -> Tensor | None:
    """A scatter that takes means, products or extremes. No row has more terms than its indices."""
    tip_if_uncertain(m, args, (0, 3))
    n = args[2].value.numel() + 1

    def f(part: Callable[[Ball], Tensor]) -> Tensor:
        return on_radii(m, args, kwargs, (0, 3), part).double()

    def grown(x: Ball) -> Tensor:
        return torch.maximum(*(end.abs() for end in m.ends(x)))

    if how in ("amax", "amin"):
        low, high = f(lambda x: m.ends(x)[0]), f(lambda x: m.ends(x)[1])
        return m.of_reach(torch.maximum(distance(low, y), distance(high, y)))
    sizes = f(lambda x: x.finite.abs())
    radius = m.sized(sizes, m.summing(n) + m.partial_sums(n), m.raised(n * m.eta))
    return radius.add_(m.of_reach(f(grown).sub_(sizes).abs_()))


def averaged(window: Callable[..., int]) -> Callable[..., Tensor | None]:
    """(T12) Likewise for a pool of its first argument, whose window bounds the number of terms."""

    def rule(m: Meter, y: Ball, x: Ball, *args: Any, **kwargs: Any) -> Tensor | None:
        rest = [arg.value if isinstance(arg, Ball) else arg for arg in args]
        n = window(y.value, x.value, *rest)
        return _of_sum(m, y, x, lambda t: m.step.op(t, *rest, **kwargs).abs_(), n, y.finite)

    return rule


def resampled(m: Meter, y: Ball, x: Ball, *args: Any, **kwargs: Any) -> Tensor | None:
    """(T12) Linear interpolation and its backward. A weight is the fraction of a rounded position,
    so its error is absolute, and grows with the length."""
    n = 2 ** (x.value.dim() - 2) * window_between(y.value, x.value)
    radius = averaged(lambda *_: n)(m, y, x, *args, **kwargs)
    error = peak_of(x.finite) * sum(y.value.shape[2:] + x.value.shape[2:]) * m.u
    return plus(radius, m.scalar(m.pick(4 * n * error, error)))


def window_between(y: Tensor, x: Tensor, *_: Any) -> int:
    """The most elements of the larger of two grids that one element of the smaller can span."""
    ratios = (max(a, b) // max(min(a, b), 1) + 2 * (a != b) for a, b in zip(x.shape, y.shape))
    return int(math.prod(ratios))


def product_of_terms(m: Meter, y: Ball, x: Ball, *args: Any, **kwargs: Any) -> Tensor | None:
    """(T13) prod and cumprod. Partial products may leave the range that the whole keeps to."""
    if not y.value.is_floating_point():
        return None if x.radius is None else torch.full_like(y.finite, math.inf)

    def f(t: Tensor) -> Tensor:
        return m.step.op(t, *args, **kwargs)

    size, reach = x.finite.abs(), m.reach(x)
    high = size if reach is None else size + reach
    n = f(torch.full_like(size, 1 + 2.0**-30)).log_().mul_(2.0**30).round_()
    largest = f(high.clamp_min(1))
    radius = m.size(y).mul_(m.summing(n) + m.partial_sums(n)).add_(m.size(largest * n * m.eta))
    if reach is not None:
        radius.add_(m.of_reach((f(high) - f(size)).abs_()))
    return unbounded_where(largest >= m.range, radius)


def _operand(m: Meter, x: Ball) -> Ball:
    """(T4) A computed operand may be rounded to the storage dtype, to feed tensor cores."""
    dtype = m.rounding.storage
    if is_fp8(dtype) and x.facts.is_scaled_input:
        dtype = torch.bfloat16
    is_rounded = x.rounded_to == dtype
    return x if x.radius is None or is_rounded or not is_narrow(dtype) else m.narrowed(x, dtype)


def _operand_size(m: Meter, x: Ball) -> Tensor:
    """(B8) Tensor cores align on a subnormal as if it were normal."""
    size = m.size(x)
    least = max((format_of(dtype).least_normal for dtype in m.narrow_dtypes), default=0)
    if m.truncates(True) and least > m.eta:
        return size.clamp_min(m.raised(least)).mul_(size.sign_())
    return size


def _may_be_stored(m: Meter) -> bool:
    return m.is_regrouped and m.narrows and is_narrow(m.rounding.storage)


def _product_factor(m: Meter, n: int) -> tuple[float, float]:
    """g' or a' of (B7), and the part that (T9) adds to the terms alone."""
    factor, cut = m.summing(n, is_product=True) + m.partial_sums(n), m.rounding.cut
    factor += m.pick((1 + factor) * cut * (2 + cut), cut / 2)
    return factor, m.raised(format_of(m.rounding.storage).u) if _may_be_stored(m) else 0


def _allow_range_of_storage(m: Meter, y: Ball, radius: Tensor) -> None:
    """(T9) A head's share that is rounded may underflow the storage dtype, or overflow it."""
    form = format_of(m.rounding.storage)
    radius.add_(m.size(y).add_(radius).clamp_max_(form.tiny))
    radius.masked_fill_(m.size(y).add_(radius) > form.largest, math.inf)


def _of_product(m: Meter, y: Ball, f: Bilinear, a: Ball, b: Ball, n: int) -> Tensor | None:
    """(T14) One product gives the own error and a's. Another gives b's, if both have a radius."""
    if not (y.value.is_floating_point() or y.value.is_complex()):
        is_exact = a.radius is None and b.radius is None
        return None if is_exact else torch.full_like(y.finite, math.inf)
    y.facts.terms, y.facts.is_product = n, True
    a, b = _operand(m, a), _operand(m, b)
    factor, regrouping = _product_factor(m, n)
    size_a, size_b = _operand_size(m, a), _operand_size(m, b)
    peaks = (peak_of(size_a), peak_of(size_b)) if m.is_worst else (0, 0)
    may_overflow = not math.prod(peaks) * n < m.range
    # A kernel may sum before it scales an operand down, as attention does before it normalises.
    m.may_overflow |= max(peaks) * n >= m.range
    overflows = f(size_a, size_b) >= m.range if may_overflow else None
    if a.radius is None:
        radius = f(size_a, accumulate(size_b.mul_(factor + regrouping), b.radius, 1 + factor))
    else:
        of_b = None if b.radius is None else f(size_a, b.radius)
        errors = accumulate(size_a.mul_(factor + regrouping), a.radius, 1 + factor)
        radius = accumulate(f(errors, accumulate(size_b, b.radius)), of_b)
    radius = _finish_sum(m, radius, y.finite, factor, n)
    if m.is_worst and _may_be_stored(m):
        _allow_range_of_storage(m, y, radius)
    if overflows is not None:
        radius.masked_fill_(overflows, math.inf)
    return radius if y.facts.is_finite else _doubt_skipped_terms(m, radius, f, a, b)


def _doubt_skipped_terms(m: Meter, radius: Tensor, f: Bilinear, a: Ball, b: Ball) -> Tensor:
    """A NaN must arrive only through a factor that is not 0, since a kernel may skip the others."""
    bad_a, bad_b = (~a.value.isfinite()).double(), (~b.value.isfinite()).double()
    sure_a, sure_b = (~may_be_zero(m, a)).double(), (~may_be_zero(m, b)).double()
    arrives = plus(f(bad_a, sure_b), f(sure_a, bad_b))
    reaches = f(bad_a, torch.ones_like(bad_b)) + f(torch.ones_like(bad_a), bad_b)
    return unbounded_where((reaches > 0) & (arrives == 0), radius)


def matrix_product(m: Meter, y: Ball, a: Ball, b: Ball, *_: Any) -> Tensor | None:
    return _of_product(m, y, torch.matmul, a, b, a.value.shape[-1])


def convolution(m: Meter, y: Ball, x: Ball, weight: Ball, *options: Any) -> Tensor | None:
    n = weight.value.numel() // max(y.value.shape[1], 1)
    return _of_product(m, y, lambda a, b: m.step.op(a, b, *options), x, weight, n)


def convolution_backward(
    m: Meter, ys: list[Ball | None], dy: Ball, x: Ball, weight: Ball, *options: Any
) -> list[Tensor | None]:
    dx, dweight, _ = ys
    op, shared = m.step.op, options[:-1]
    radii: list[Tensor | None] = [None] * 3

    def to_input(g: Tensor, w: Tensor) -> Tensor:
        return op(g, x.value, w, *shared, [True, False, False])[0]

    def to_weight(g: Tensor, t: Tensor) -> Tensor:
        return op(g, t, weight.value, *shared, [False, True, False])[1]

    if dx:
        n = weight.value.numel() // max(x.value.shape[1], 1)
        radii[0] = _of_product(m, dx, to_input, dy, weight, n)
    if dweight:
        n = max(t.value.numel() // max(t.value.shape[1], 1) for t in (dy, x))
        radii[1] = _of_product(m, dweight, to_weight, dy, x, n)
    return radii
