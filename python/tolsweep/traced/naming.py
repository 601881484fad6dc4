"""Finds the one change to a reference that explains a wrong output."""

from __future__ import annotations

import math
import time
from typing import Any

import torch
from torch import Tensor

from .changes import Change, changes_of
from .plan import Plan
from .rounding import Rounding, format_of
from .tape import Step
from .values import replay_values

_SECONDS = 3  # of processor time, after which no further change is tried
_USUAL_SIGMAS = 6
_LEAST_WRONG = 4  # with fewer wrong elements, a change could fit by chance
_UNEXPLAINED_SHARE = 0.05  # a value near a tie may round the other way in the kernel


def name_step(
    plan: Plan, expected: Tensor, sigma: Tensor, actual: Tensor, rounding: Rounding
) -> str | None:
    if not expected.is_floating_point() or actual.shape != expected.shape:
        return None
    fit = _Fit(actual.detach().to(expected.device), expected, sigma)
    if not fit.wrong_count:
        return None
    deadline = time.process_time() + _SECONDS
    best: tuple[float, Change] | None = None
    for change in changes_of(plan, rounding):
        if time.process_time() > deadline:
            break
        misfit = fit.misfit_of(_value_after(plan, change), change.is_rounding)
        if misfit <= _UNEXPLAINED_SHARE and (best is None or misfit < best[0]):
            best = misfit, change
            if misfit == 0:
                break
    return None if best is None else f"It matches the reference with {best[1].description}."


def _value_after(plan: Plan, change: Change) -> Tensor | None:
    def evaluate(step: Step, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if step in change.steps:
            return change.evaluate(step, args, kwargs)
        return step.op(*args, **kwargs)

    try:
        return replay_values(plan, evaluate)[0]
    except Exception:  # a changed step may break any later one, and must not cost the verdict
        return None


class _Fit:
    def __init__(self, actual: Tensor, expected: Tensor, sigma: Tensor) -> None:
        self._actual = actual.double()
        self._usual = _USUAL_SIGMAS * sigma.nan_to_num(0)
        if actual.is_floating_point():
            form = format_of(actual.dtype)
            size = self._actual.nan_to_num(0, 0, 0).abs().clamp_min(form.least_normal)
            self._usual += form.u * size.log2().floor().exp2()
        self._error = self._distance_to(expected)
        self._is_wrong = self._error > self._usual
        self.wrong_count = int(self._is_wrong.sum())

    def _distance_to(self, value: Tensor) -> Tensor:
        agrees = (value == self._actual) | (value.isnan() & self._actual.isnan())
        return (value - self._actual).abs().nan_to_num(math.inf, math.inf).masked_fill(agrees, 0)

    def misfit_of(self, value: Tensor | None, is_rounding: bool) -> float:
        """The elements that a changed reference leaves wrong, as a share of those that were.

        A few wrong elements are explained only by a gross change that mends them far beyond chance.
        """
        if value is None or value.shape != self._actual.shape:
            return math.inf
        left = self._distance_to(value)
        if self.wrong_count < _LEAST_WRONG * (4 if is_rounding else 1):
            is_gross = torch.all((self._error > 100 * self._usual)[self._is_wrong])
            if not is_gross:
                return math.inf
        return int((left > self._usual).sum()) / self.wrong_count
