"""(T19) Notices where a reference hides a NaN or an infinity that a kernel may pass on."""

from __future__ import annotations

import math
from collections.abc import Iterable

from .balls import Ball
from .rounding import is_continuous
from .rules import PRODUCTS
from .tape import Step, aten_names

# Every kernel gives a NaN or an infinity where these do, and nowhere else.
_CARRIERS = aten_names(
    "add sub rsub mul sum mean mm bmm cat stack _softmax _safe_softmax _log_softmax logsumexp"
)
# To these a mask of -inf is an ordinary value.
_TAKE_MASKS = _CARRIERS | aten_names("exp exp2 amax max maximum where gather _to_copy clone div")


class Spoiling:
    def __init__(self, has_scans: bool) -> None:
        self.is_hidden = False
        self._has_scans = has_scans  # a scan in chunks spreads a NaN over its whole chunk
        self._has_multiplied = False  # after that, -inf may be a fault as well as a mask

    def watch(self, step: Step, operands: Iterable[Ball], y: Ball | None) -> None:
        for x in operands:
            if not (x.facts.is_finite or self.is_hidden):
                is_product = step.name == "aten.mul" and len(step.reads) > 1
                self._has_multiplied |= is_product or step.name in PRODUCTS
                self.is_hidden = self._hides(step, x, y)

    def _takes_masks(self, step: Step, y: Ball | None) -> bool:
        if self._has_multiplied or (step.is_backward and step.name == "aten.where"):
            return False
        return step.name in _TAKE_MASKS or not y or not is_continuous(y.dtype)

    def _hides(self, step: Step, x: Ball, y: Ball | None) -> bool:
        is_bad = ~(x.value.real < math.inf) if self._takes_masks(step, y) else ~x.value.isfinite()
        if self._has_scans:
            return bool(is_bad.any())
        if step.name in _CARRIERS:
            return False
        if y and y.value.shape == x.value.shape:
            is_bad &= y.value.isfinite() | ((y.value.real == -math.inf) & (x.value != y.value))
        return bool(is_bad.any())
