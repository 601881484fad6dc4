"""A reference's values, and their error bounds on demand."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .meter import Tier, peak_of
from .naming import name_step
from .plan import Plan
from .radii import Radii, replay_radii
from .rounding import Rounding, is_continuous, is_narrow
from .tape import Slot, Tape

# The TS_EDGE_ bits of kernels/ops/error_bound.h.
SPOILED, RANGE, ILL_CONDITIONED, DISPUTED, MAY_SPOIL = 1, 2, 4, 8, 32

_LEAST_BOUND = 2  # TS_LEAST_BOUND: the verdict asks for no W within so many sigmas
_ROUNDINGS_IN_NORM = 4
_NO_WORST_CASE = 2.0**1000  # finite, so that the verdict still holds the element to its sigma


@dataclass(frozen=True)
class Bound:
    worst: Tensor  # W, in fp64
    edges: Tensor  # TS_EDGE_ bits, in int32
    lost_at: str | None  # the op at which W became infinite or larger than the output, if it did


class Solution:
    """`values` holds the outputs, then the inputs in `mutated`, then the gradients of the inputs in
    `differentiated`. Floats are in fp64, and `dtypes` has the dtypes that they stand for."""

    def __init__(
        self,
        tape: Tape,
        slots: Sequence[Slot],
        values: list[Tensor],
        output_count: int,
        mutated: list[int],
        differentiated: list[int],
    ) -> None:
        self.values = values
        self.dtypes = [slot.dtype for slot in slots]
        self.output_count = output_count
        self.mutated = mutated
        self.differentiated = differentiated
        self.plan = Plan(tape, slots, output_count + len(mutated))
        self._passes: dict[Tier, Radii] = {}
        self._sigmas: dict[Rounding, list[Tensor]] = {}

    @property
    def estimated(self) -> list[str]:
        """The ops with no rule that feed a value, whose bound is therefore an estimate."""
        return self.plan.estimated

    def _pass(self, tier: Tier) -> Radii:
        if tier not in self._passes:
            self._passes[tier] = replay_radii(self.plan, tier)
        return self._passes[tier]

    def _jumps(self, index: int) -> bool:
        return not is_continuous(self.dtypes[index]) or self.plan.is_quantised(index)

    def sigmas(self, rounding: Rounding) -> list[Tensor]:
        """Each element's usual error, or NaN where only `bounds` can say."""
        if rounding not in self._sigmas:
            variances = replay_radii(self.plan, Tier(rounding, is_worst=False)).radii
            self._sigmas[rounding] = [
                self._sigma(i, variance, rounding) for i, variance in enumerate(variances)
            ]
        return self._sigmas[rounding]

    def _sigma(self, index: int, variance: Tensor | None, rounding: Rounding) -> Tensor:
        value = self.values[index]
        if variance is None:
            sigma = torch.zeros(value.shape, dtype=torch.float64, device=value.device)
        elif self._jumps(index):
            sigma = _filled(self._pass(Tier(rounding, is_worst=True)).radii[index], value) / 2
        else:
            sigma = variance.sqrt()
        if variance is not None and self.plan.has_fast_algorithms and not self._jumps(index):
            sigma.clamp_min_(_usual_in_norm(value, rounding))
        if not cmath.isfinite(sigma.sum().item() + value.sum().item()):
            sigma.masked_fill_(~(sigma.isfinite() & value.isfinite()), math.nan)
        return sigma

    def bounds(self, rounding: Rounding) -> list[Bound]:
        """Each element's worst error, and the edge rules that apply to it."""
        found = self._pass(Tier(rounding, is_worst=True))
        return [self._bound(i, found, rounding) for i in range(len(self.values))]

    def _bound(self, index: int, found: Radii, rounding: Rounding) -> Bound:
        value = self.values[index]
        worst = _filled(found.radii[index], value).nan_to_num(math.inf, math.inf)
        if not self._jumps(index):
            sigma = self.sigmas(rounding)[index].nan_to_num(0)
            worst = torch.maximum(worst, _LEAST_BOUND * sigma)
            worst.clamp_min_(self._allowance_in_norm(index, rounding))
        lost_at = _lost_at(value, worst, found)
        if not (self._jumps(index) or found.overflowed):
            # In a long chain W grows without limit, while sigma still tells a gross error.
            has_sigma = self.sigmas(rounding)[index].isfinite()
            worst = worst.masked_fill(worst.isinf() & has_sigma, _NO_WORST_CASE)
        return Bound(worst, _edges(value, worst, found), lost_at)

    def _allowance_in_norm(self, index: int, rounding: Rounding) -> float:
        """(T17) The output's largest W from the accumulator's roundings alone."""
        if not self.plan.has_fast_algorithms:
            return 0
        tier = Tier(rounding, is_worst=True)
        if (
            self.plan.is_narrow
            or is_narrow(rounding.storage)
            or rounding.cut
            or rounding.u > 2.0**-23
        ):
            wide = replace(rounding, u=min(rounding.u, 2.0**-24), cut=0, is_eager=False)
            tier = Tier(wide, is_worst=True, narrows=False)
        radius = self._pass(tier).radii[index]
        return 0 if radius is None else peak_of(radius.nan_to_num(0, 0))

    def name_step(self, index: int, actual: Tensor, rounding: Rounding) -> str | None:
        """A sentence on the one change to the reference that gives a wrong value, if one does."""
        sigma = self.sigmas(rounding)[index]
        return name_step(self.plan.only(index), self.values[index], sigma, actual, rounding)


def _usual_in_norm(value: Tensor, rounding: Rounding) -> float:
    """(T17) A few of the accumulator's roundings of the largest element."""
    peak = peak_of(value)
    peak = peak if math.isfinite(peak) else peak_of(value.nan_to_num(0, 0, 0))
    return _ROUNDINGS_IN_NORM * min(rounding.u, 2.0**-24) * peak


def _filled(radius: Tensor | None, value: Tensor) -> Tensor:
    if radius is None:
        return torch.zeros(value.shape, dtype=torch.float64, device=value.device)
    return radius


def _edges(value: Tensor, worst: Tensor, found: Radii) -> Tensor:
    is_finite, is_unbounded = value.isfinite(), worst.isinf()
    edges = torch.zeros(value.shape, dtype=torch.int32, device=value.device)
    edges.masked_fill_(is_unbounded, RANGE if found.overflowed else ILL_CONDITIONED)
    edges.masked_fill_(~is_finite, SPOILED)
    edges.masked_fill_(~is_finite & is_unbounded, SPOILED | DISPUTED)
    if found.may_spoil:
        edges |= is_finite * MAY_SPOIL
    if found.tipped_at:
        edges |= ILL_CONDITIONED
    return edges


def _lost_at(value: Tensor, worst: Tensor, found: Radii) -> str | None:
    if found.tipped_at:
        return found.tipped_at.describe()
    is_finite = value.isfinite()
    widest = peak_of(torch.where(is_finite, worst, 0))
    step = None
    if widest == math.inf:
        step = found.unbounded_at or found.loosest
    elif is_continuous(value.dtype) and widest > peak_of(torch.where(is_finite, value, 0)):
        step = found.loosest
    return step.describe() if step else None
