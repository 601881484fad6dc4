"""The arithmetic of radii, which lets one rule give both W and sigma.

In a pass for W a radius is the worst error, and the size of x is |x|. In a pass for sigma a radius
is a variance, and the size of x is x^2. Either way radii add, and scale by a factor's size.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .balls import Ball, Facts
from .rounding import Rounding, format_of, is_continuous, is_fp8, is_narrow
from .tape import Step

_U_REFERENCE = 2.0**-53
_U_FP8_PRODUCT = 2.0**-14
_USUAL_SIGMAS = 6
_SPARE_ROUNDINGS = 4
_PARTIAL_SUMS = 8
_PARTIAL_VARIANCES = 2
_LARGEST_RELATIVE_SIGMA = 1 / 96


class Tier(NamedTuple):
    """Which pass a replay is."""

    rounding: Rounding
    is_worst: bool  # W, or else sigma
    narrows: bool = True  # whether roundings to a narrow dtype count


def plus(a: Tensor | None, b: Tensor | None) -> Tensor | None:
    return b if a is None else a if b is None else a + b


def accumulate(own: Tensor, other: Tensor | None, factor: float = 1) -> Tensor:
    """Adds in place to a tensor that the caller has just made."""
    return own if other is None else own.add_(other, alpha=factor)


def unbounded_where(doubt: Tensor, radius: Tensor | None) -> Tensor:
    if radius is None:
        radius = doubt.new_zeros((), dtype=torch.float64)
    return torch.where(doubt, math.inf, radius)


class Meter:
    def __init__(self, tier: Tier, complements: dict[float, float]) -> None:
        self.rounding, self.is_worst, self.narrows = tier
        self._complements = complements
        self._scalars: dict[tuple[float, torch.device], Tensor] = {}
        # The relative error of Python's constants, beyond their own rounding (T16).
        self.leak = self.rounding.u / min(complements.values()) if complements else 0.0
        self.tipped_at: Step | None = None  # where rounding could have changed the run's course
        self.is_regrouped = False
        self.may_overflow = False  # in a product that a kernel groups differently
        # The narrow dtypes that the run has met so far, any of which may feed tensor cores.
        self.narrow_dtypes = set(filter(is_narrow, [self.rounding.storage]))

    def begin(self, step: Step, device: torch.device) -> None:
        """A reference that drops from f64 to f32 lets a kernel do the same."""
        self.step, self.device = step, device
        self.u, self.eta = max(self.rounding.u, 2 * _U_REFERENCE), self.rounding.eta
        self.range = self.rounding.range
        if self.u < 2.0**-24 and is_continuous(step.dtype) and step.dtype.to_real().itemsize < 8:
            single = format_of(torch.float32)
            self.u, self.eta, self.range = single.u, single.least_normal, single.largest / 2

    @property
    def dtype_of_steps(self) -> torch.dtype:
        """An eager kernel works in the storage dtype, even where its reference casts up."""
        is_cast_up = self.step.dtype.is_floating_point and self.step.dtype.itemsize > 2
        if self.rounding.is_eager and is_cast_up and self.rounding.storage.itemsize == 2:
            return self.rounding.storage
        return self.step.dtype

    @property
    def rounds_steps(self) -> bool:
        return self.rounding.is_eager and self.narrows and is_narrow(self.dtype_of_steps)

    @property
    def u_of_steps(self) -> float:
        return max(format_of(self.dtype_of_steps).u, self.u) if self.rounds_steps else self.u

    def tip(self) -> None:
        self.tipped_at = self.tipped_at or self.step

    def pick(self, worst: float, sigma: float) -> float:
        return worst if self.is_worst else sigma * sigma

    def raised(self, x: float) -> float:
        return self.pick(abs(x), x)

    def size(self, x: Ball | Tensor) -> Tensor:
        """A new tensor, which the caller may change."""
        value = x.finite if isinstance(x, Ball) else x
        if value.is_complex():
            value = value.abs()
        return value.abs() if self.is_worst else value * value

    def add_size(self, radius: Tensor, x: Ball | Tensor, factor: float) -> Tensor:
        """Adds a multiple of a size in place."""
        value = x.finite if isinstance(x, Ball) else x
        if self.is_worst or value.is_complex():
            return radius.add_(self.size(value), alpha=factor)
        return radius.addcmul_(value, value, value=factor)

    def sized(self, x: Ball | Tensor, factor: float, base: Tensor | float) -> Tensor:
        """A new tensor: the base, plus a multiple of a size."""
        value = x.finite if isinstance(x, Ball) else x
        if not isinstance(base, Tensor):
            base = self.scalar(base)
        if self.is_worst or value.is_complex():
            return torch.add(base, self.size(value), alpha=factor)
        return torch.addcmul(base, value, value, value=factor)

    def own(self, y: Ball, worst: float, sigma: float, absolute: float = 0) -> Tensor:
        """A new tensor: the error of making y, by factors of u, and what underflow may lose."""
        factor = self.pick(worst * self.u, sigma * self.u)
        return self.sized(y, factor, self.raised(self.eta) + absolute)

    def scalar(self, x: float) -> Tensor:
        """A 0-d tensor, which the caller must not change."""
        key = x, self.device
        if key not in self._scalars:
            self._scalars[key] = torch.scalar_tensor(x, dtype=torch.float64, device=self.device)
        return self._scalars[key]

    def reach(self, x: Ball) -> Tensor | None:
        """How far a kernel's value may lie from x's: W, or 6 sigma, or 2 sigma of a jump."""
        if x.radius is None:
            return None
        sigmas = _USUAL_SIGMAS if x.dtype.is_floating_point and not x.facts.is_whole else 2
        reach = x.radius if self.is_worst else x.radius.sqrt().mul_(sigmas)
        # Otherwise the rounding of v + r could lose most of an f64 kernel's radius.
        if self.u < 2.0**-40 and not x.facts.is_whole:
            reach = torch.where(reach > 0, reach + 2 * _U_REFERENCE * x.finite.abs(), reach)
        return reach

    def ends(self, x: Ball) -> tuple[Tensor, Tensor]:
        reach = self.reach(x)
        if reach is None:
            return x.value.double(), x.value.double()
        low, high = x.value - reach, x.value + reach
        if not x.facts.is_finite:
            low = torch.where(reach.isinf(), -math.inf, low)
            high = torch.where(reach.isinf(), math.inf, high)
        return low if x.facts.floor == -math.inf else low.clamp_min_(x.facts.floor), high

    def of_reach(self, reach: Tensor) -> Tensor:
        return reach if self.is_worst else (reach / _USUAL_SIGMAS).square_()

    def of_jump(self, jump: Tensor) -> Tensor:
        return jump.double() if self.is_worst else (jump.double() / 2).square_()

    def constant_error(self, c: Any, is_stored: bool = False) -> float:
        """The radius of a Python number. Arithmetic's own error covers rounding it to f32."""
        if not isinstance(c, float) or not math.isfinite(c) or c.is_integer():
            return 0.0
        error = 0.0 if c in self._complements else self.leak * abs(c)
        if is_stored or self.rounds_steps:
            dtype = self.dtype_of_steps if self.step.dtype.is_floating_point else torch.float32
            dtype = dtype if self.narrows and self.u > 2.0**-40 else torch.float32
            for each in {dtype, torch.float32} if self.u > 2.0**-40 else ():
                rounded = torch.scalar_tensor(c, dtype=torch.float64).to(each).double().item()
                error = max(error, abs(rounded - c))
        return self.raised(error)

    def ball(self, x: Any, is_stored: bool = False) -> Ball:
        """A Python number as a ball."""
        if isinstance(x, Ball):
            return x
        if isinstance(x, complex):
            value = torch.scalar_tensor(x, dtype=torch.complex128, device=self.device)
            return Ball(value, None, Facts(), torch.complex128)
        facts = Facts()
        facts.floor, facts.is_finite = x if x == x else -math.inf, math.isfinite(x)
        facts.is_whole, facts.is_scaled_input = float(x).is_integer(), True
        error = self.constant_error(x, is_stored)
        facts.floor -= 2.0**-7 * abs(x) if error else 0
        return Ball(self.scalar(x), self.scalar(error) if error else None, facts, torch.float64)

    def underflowed(self, x: Ball) -> Ball:
        """(T9) The ball that holds x though it may have been lost in the storage dtype."""
        if not (self.narrows and is_narrow(self.rounding.storage)):
            return x
        loss = self.size(x).clamp_max_(format_of(self.rounding.storage).tiny)
        return x.with_radius(accumulate(loss, x.radius))

    def narrowed(self, x: Ball, dtype: torch.dtype | None) -> Ball:
        """(T2) The ball that holds x whether or not a kernel rounds it to a dtype."""
        if dtype is None or format_of(dtype).u <= self.rounding.u:
            return x
        if is_narrow(dtype) and not self.narrows or not x.value.is_floating_point():
            return x
        value, form = x.finite, format_of(dtype)
        if x.radius is None:
            error = (value.to(dtype).double() - value).nan_to_num_(math.inf, math.inf, math.inf)
            return x.with_radius(self.size(error)) if error.any() else x
        if x.facts.is_whole and peak_of(value) * form.u < 1:
            return x
        radius = self.sized(value, self.raised(form.u), x.radius)
        if form.tiny > self.eta:
            radius.add_(self.raised(form.tiny))
        if self.is_worst:
            radius.add_(x.radius, alpha=form.u)
            if peak_of(value) + peak_of(x.radius) > form.largest:
                radius.masked_fill_(
                    value.abs() + x.radius > form.largest * (1 + form.u / 2), math.inf
                )
        return x.with_radius(radius)

    def truncates(self, is_product: bool) -> bool:
        if self.rounding.truncating is None:
            return is_product and bool(self.narrow_dtypes or self.rounding.cut)
        return self.rounding.truncating

    def summing(self, n: Any, is_product: bool = False) -> Any:
        """g of (B3), or a of (B4), for sums of n terms. n may be a tensor."""
        u = self.u
        if is_product and self.narrows and u < 2.0**-23 and any(map(is_fp8, self.narrow_dtypes)):
            u = _U_FP8_PRODUCT
        truncates = self.truncates(is_product)
        chain = _at_most(n, float(self.rounding.depth))
        if self.is_worst:
            g = (chain + _SPARE_ROUNDINGS) * u * (2 if truncates else 1)
            return g + (n - chain) * _U_REFERENCE
        a = u * u * (chain + (chain / 8) ** 2 if truncates else chain)
        return _at_most(a + (n - chain) * _U_REFERENCE**2, _LARGEST_RELATIVE_SIGMA**2)

    def partial_sums(self, n: Any) -> Any:
        """What the eager tier adds to that, for a few partial sums in the steps' dtype."""
        if not self.rounds_steps:
            return 0.0
        u = self.u_of_steps
        if self.is_worst:
            return _at_most(n, _PARTIAL_SUMS) * u
        return _at_most(n / 2, _PARTIAL_VARIANCES) * u * u


def _at_most(x: Any, limit: float) -> Any:
    return x.clamp_max(limit) if isinstance(x, Tensor) else min(x, limit)


def peak_of(x: Tensor) -> float:
    """The largest magnitude, which is NaN if an element is."""
    if not x.numel():
        return 0.0
    low, high = (x.abs() if x.is_complex() else x).aminmax()
    return max(float(high), -float(low))
