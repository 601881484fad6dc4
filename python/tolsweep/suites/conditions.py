"""What rewritten code calls. Each function gives the real result, unless it hides a failure."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from typing import Any

from .arrays import Sides, is_array, worst_element
from .helpers import Helpers
from .primitives import as_tolerance
from .recorder import Recorder
from .rewrite import Comparison, comparisons
from .spelling import Check

_ALLCLOSE_DEFAULTS = {"rtol": 1e-5, "atol": 1e-8}  # of PyTorch, numpy and JAX alike
_ARRAY_LIBRARIES = ("torch", "numpy", "jax")


def _is(truth: Any, wanted: bool) -> bool:
    if not is_array(truth):
        return bool(truth) == wanted
    return bool(truth.all()) if wanted else not truth.any()


def _as_wanted(truth: Any, wanted: bool) -> Any:
    """A value of the same type and shape, so that `.all()` and the like still work on it."""
    if not is_array(truth):
        return wanted
    return truth | ~truth if wanted else truth & ~truth


def _allclose_call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The check, the sides and the tolerance of a library's allclose or isclose; or None."""
    name = getattr(function, "__name__", "")
    owner = getattr(function, "__self__", None)
    library = (getattr(function, "__module__", None) or "").partition(".")[0]
    if name not in ("allclose", "isclose") or not (is_array(owner) or library in _ARRAY_LIBRARIES):
        return None
    names = ("other", "rtol", "atol") if is_array(owner) else ("input", "other", "rtol", "atol")
    given = {"input": owner, **_ALLCLOSE_DEFAULTS, **dict(zip(names, args)), **kwargs}
    sides = Sides(given.get("a", given["input"]), given.get("b", given.get("other")))
    tolerance = as_tolerance(given["atol"], given["rtol"])
    return tolerance and (Check("close", name, names), sides, tolerance)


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
        if operands and is_one_limit and (sides := Sides(*operands)).is_inexact:
            check = Check("close", limit=comparison.limit, names=comparison.names)
            if self.recorder.has_largest_error(sides, worst[0]):
                return self.recorder.elements(check, sides, (worst[1], 0), failed)
        form = "upper" if comparison.is_upper else "lower"
        check = Check(form, limit=comparison.limit, metric=comparison.kind)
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

    def comparing(self, row: int, method: Callable[..., Any]) -> Callable[..., Any]:
        """For assertLess and its like."""

        def call(left: Any, right: Any, *args: Any, **kwargs: Any) -> None:
            try:
                method(left, right, *args, **kwargs)
            except AssertionError:
                if not (
                    self.recorder.is_listening()
                    and self._record(comparisons[row], left, right, lambda: True)
                ):
                    raise
            else:
                if self.recorder.is_listening():
                    self._record(comparisons[row], left, right, lambda: False)

        return call

    def almost_equal(self, method: Callable[..., Any]) -> Callable[..., Any]:
        """For assertAlmostEqual. Only a delta can be patched, and not a number of places."""

        def call(first: Any, second: Any, *args: Any, **kwargs: Any) -> None:
            names = ("first", "second", "places", "msg", "delta")
            given = {**dict(zip(names[2:], args)), **kwargs}
            delta, places = given.get("delta"), given.get("places")
            atol = 0.5 * 10.0 ** -(7 if places is None else places) if delta is None else delta
            check = Check(
                "close", "assertAlmostEqual", names, ("delta" if places is None else None, None)
            )
            tolerance = as_tolerance(atol, 0) if self.recorder.is_listening() else None
            try:
                method(first, second, *args, **kwargs)
            except AssertionError:
                if not (
                    tolerance
                    and self.recorder.elements(check, Sides(first, second), tolerance, True)
                ):
                    raise
            else:
                if tolerance:
                    self.recorder.elements(check, Sides(first, second), tolerance, False)

        return call

    def approximately(self, left: Any, right: Any) -> Any:
        """For pytest.approx of one number, whose tolerance is the larger of its two."""
        truth = left == right
        value, approx = (right, left) if hasattr(left, "tolerance") else (left, right)
        is_plain = isinstance(value, float) and isinstance(
            getattr(approx, "expected", None), (int, float)
        )
        if not (is_plain and self.recorder.is_listening() and math.isfinite(approx.expected)):
            return truth
        keywords = ("abs" if approx.rel is None and approx.abs is not None else None, None)
        check = Check(
            "close", "approx", ("expected", "rel", "abs"), keywords, names=("got", "want")
        )
        sides = Sides(float(value), float(approx.expected))
        return self.recorder.elements(check, sides, (approx.tolerance, 0), not truth) or truth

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
            found = _allclose_call(function, args, kwargs)
            if not found or found[1].pair is None:
                return truth
            check, sides, tolerance = found
            hides = self.recorder.elements(
                check, sides, tolerance, not _is(truth, True), not wanted
            )
            return _as_wanted(truth, True) if hides else truth

        return call
