"""What rewritten code calls. Each function gives the real result, unless it hides a failure."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from typing import Any

from .arrays import Sides, is_array, worst_element
from .helpers import Helpers
from .readings import Reading, read_almost_equal, read_approx, read_call
from .recorder import Recorder
from .rewrite import Comparison, comparisons
from .spelling import Check


def _is(truth: Any, wanted: bool) -> bool:
    if not is_array(truth):
        return bool(truth) == wanted
    return bool(truth.all()) if wanted else not truth.any()


def _as_wanted(truth: Any, wanted: bool) -> Any:
    """A value of the same type and shape, so that `.all()` and the like still work on it."""
    if not is_array(truth):
        return wanted
    return truth | ~truth if wanted else truth & ~truth


class Conditions:
    def __init__(self, recorder: Recorder, helpers: Helpers) -> None:
        self.recorder = recorder
        self.helper = helpers.wrap
        self.helpers = helpers
        self.operands: dict[int, tuple[Any, Any]] = {}  # of each subtraction, until it is compared

    def subtract(self, number: int, first: Any, second: Any) -> Any:
        if self.recorder.is_listening():
            self.operands[number] = (first, second)
        return first - second

    def _record(
        self, comparison: Comparison, left: Any, right: Any, has_failed: Callable[[], bool]
    ) -> bool:
        value, limit = (right, left) if comparison.is_swapped else (left, right)
        with self.recorder.suspended():
            worst = worst_element(value, limit, comparison.is_upper)
        if worst is None:
            return False
        failed = has_failed()
        operands = self.operands.pop(comparison.subtraction, None)  # type: ignore[arg-type]
        is_one_limit = not is_array(limit) or math.prod(limit.shape) == 1
        check = Check("close", limit=comparison.limit, is_computed=comparison.is_computed)
        sides = Sides(*operands) if operands and is_one_limit else None
        if sides and sides.is_inexact and self.recorder.has_largest_error(sides, worst[0]):
            check = check._replace(names=comparison.names)
            return self.recorder.elements(check, sides, (worst[1], 0), failed)
        form = "upper" if comparison.is_upper else "lower"
        check = check._replace(form=form, metric=comparison.kind, function=comparison.function)
        return self.recorder.metric(check, *worst, failed)

    def compare(self, row: int, left: Any, right: Any) -> Any:
        comparison = comparisons[row]
        truth = getattr(operator, comparison.operator)(left, right)
        if not self.recorder.is_listening():
            return truth
        if comparison.is_returned and self.helpers.wanted_of(sys._getframe(1)) is not True:
            return truth
        hides = self._record(comparison, left, right, lambda: not _is(truth, comparison.wanted))
        return _as_wanted(truth, comparison.wanted) if hides else truth

    def _run(self, assertion: Callable[[], object], record: Callable[[bool], bool]) -> None:
        """`record` is told whether the assertion failed, and returns whether to hide that."""
        try:
            assertion()
        except AssertionError:
            if not (self.recorder.is_listening() and record(True)):
                raise
        else:
            if self.recorder.is_listening():
                record(False)

    def comparing(self, row: int, method: Callable[..., Any]) -> Callable[..., Any]:
        """For assertLess and its like."""
        return lambda left, right, *args, **kwargs: self._run(
            lambda: method(left, right, *args, **kwargs),
            lambda failed: self._record(comparisons[row], left, right, lambda: failed),
        )

    def _record_reading(self, reading: Reading | None, failed: bool) -> bool:
        return reading is not None and self.recorder.elements(*reading, failed)

    def almost_equal(self, method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, **kwargs: self._run(
            lambda: method(*args, **kwargs),
            lambda failed: self._record_reading(read_almost_equal(*args, **kwargs), failed),
        )

    def approximately(self, left: Any, right: Any) -> Any:
        truth = left == right
        if not self.recorder.is_listening() or getattr(truth, "shape", ()) != ():
            return truth
        is_left = type(left).__name__.startswith("Approx")
        reading = read_approx(right, left) if is_left else read_approx(left, right)
        return self._record_reading(reading, not truth) or truth

    def asserted(self, function: Any, wanted: bool, is_returned: bool) -> Callable[..., Any]:
        """For a call whose result is asserted: allclose, or a function that may return one."""
        if not self.recorder.is_listening():
            return function  # type: ignore[no-any-return]
        if is_returned:
            of_caller = self.helpers.wanted_of(sys._getframe(1))
            if of_caller is None:
                return function  # type: ignore[no-any-return]
            wanted = wanted == of_caller

        def call(*args: Any, **kwargs: Any) -> Any:
            truth = self.helpers.call_asserted(function, wanted, args, kwargs)
            reading = read_call(function, args, kwargs)
            if reading is None or reading.sides.pair is None:
                return truth
            hides = self.recorder.elements(*reading, not _is(truth, True), not wanted)
            return _as_wanted(truth, True) if hides else truth

        return call
