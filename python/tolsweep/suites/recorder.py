"""Files each comparison under its assertion, and decides whether a failed one stops the test."""

from __future__ import annotations

import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from .arrays import Sides
from .catalogue import Test
from .sources import is_own_or_standard, is_users, source_of
from .spelling import Check, Spelling
from .wire import Flag, Message, Wire, identify

# Calls at one place that have different tolerances are kept apart, up to this many. A tolerance
# that is computed differs in every call.
_MOST_VARIANTS = 4
# A failure that takes less of its tolerance than this has another cause, such as a dtype.
_LEAST_FAILING_SHARE = 0.9


@dataclass
class Assertion:
    identity: int
    is_expected_to_fail: bool


@dataclass
class HelperCall:
    """What a project's helper does inside, while it runs."""

    compared_elements: bool = False
    failed: bool = False
    metrics: list[Callable[[], None]] = field(default_factory=list)  # to record, unless it is read


class Recorder:
    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.library = wire.library
        self.test: Test | None = None
        self.goes_on = False  # after a failure, so that later assertions see the hard trials too
        self.assertions: dict[tuple[Any, ...], Assertion] = {}
        self.variants: dict[tuple[Any, ...], list[tuple[float, float]]] = {}
        self.raised: list[Assertion] = []  # whose failures the test has been shown
        self.has_just_raised = False  # so that a failure of the test is that assertion's
        self.helper_calls: list[HelperCall] = []
        self.thread = threading.get_ident()
        self.is_suspended = False
        self.has_met_bf16 = False
        # A child's results would be lost, so its assertions must fail for real.
        os.register_at_fork(after_in_child=lambda: setattr(self, "test", None))

    def start(self, test: Test, goes_on: bool) -> None:
        self.test, self.goes_on = test, goes_on
        self.variants.clear()
        self.raised.clear()
        self.has_just_raised = False
        self.helper_calls.clear()

    def is_listening(self) -> bool:
        torch = sys.modules.get("torch")
        if torch and hasattr(torch, "compiler") and torch.compiler.is_dynamo_compiling():
            return False
        is_ours = threading.get_ident() == self.thread
        return self.test is not None and is_ours and not self.is_suspended

    @contextmanager
    def suspended(self) -> Iterator[None]:
        was_suspended, self.is_suspended = self.is_suspended, True
        try:
            yield
        finally:
            self.is_suspended = was_suspended

    def _frames(self) -> list[FrameType]:
        """From the comparison outward, up to pytest's own."""
        frames = []
        frame: FrameType | None = sys._getframe(1)
        while frame and f"{os.sep}_pytest{os.sep}" not in (path := frame.f_code.co_filename):
            if not is_own_or_standard(path):
                frames.append(frame)
            frame = frame.f_back
        return frames

    def is_called_by_user(self) -> bool:
        return any(is_users(frame.f_code.co_filename) for frame in self._frames()[:1])

    def _variant(self, place: tuple[Any, ...], tolerance: tuple[float, float]) -> int:
        seen = self.variants.setdefault(place, [])
        if tolerance not in seen and len(seen) < _MOST_VARIANTS:
            seen.append(tolerance)
        return seen.index(tolerance) if tolerance in seen else _MOST_VARIANTS - 1

    def find(self, check: Check, dtype: str, atol: float, rtol: float) -> Assertion:
        test = self.test
        assert test is not None
        frames = self._frames()
        path, lines = test.lines_in([(f.f_code.co_filename, f.f_lineno) for f in frames])
        # A helper in another file may make several comparisons for one line of the test.
        inner = next((f.f_lineno for f in frames if is_users(f.f_code.co_filename)), 0)
        place = (test.identity, lines, inner, check.form, dtype)
        key = (*place, 0 if check.is_computed else self._variant(place, (atol, rtol)))
        if key not in self.assertions:
            is_guarded = any(
                source_of(f.f_code.co_filename).is_guarded(f.f_lineno)
                for f in frames
                if is_users(f.f_code.co_filename)
            )
            self.assertions[key] = Assertion(identify(*key), is_guarded)
            self.has_met_bf16 |= dtype == "bfloat16"
            description = {
                **test.place(path, lines),
                "dtype": dtype,
                **Spelling(test, frames, check).describe(atol, rtol),
            }
            self.wire.send(Message.DESCRIPTION, identify(*key), description)
        return self.assertions[key]

    def _record(self, assertion: Assertion, failed: bool, is_negated: bool = False) -> None:
        flags = Flag.FAILED if failed else Flag.NONE
        if assertion.is_expected_to_fail or is_negated:
            flags |= Flag.EXPECTED
        self.library.ts_python_record(assertion.identity, flags)

    def _hides(self, assertion: Assertion, failed: bool, may_hide: bool) -> bool:
        hides = failed and may_hide and self.goes_on and not assertion.is_expected_to_fail
        self.has_just_raised = failed and not hides and not assertion.is_expected_to_fail
        if failed and not hides:
            self.raised.append(assertion)
        for call in self.helper_calls:
            call.failed |= hides
        return hides

    def _measure(self, sides: Sides, atol: float, rtol: float) -> float | None:
        """None if we cannot, as on a card that is full. That is no fault of the test."""
        try:
            with self.suspended():
                return sides.measure(self.library, atol, rtol)
        except (RuntimeError, MemoryError, OverflowError, TypeError, ValueError):
            return None

    def elements(
        self,
        check: Check,
        sides: Sides,
        tolerance: tuple[float, float],
        failed: bool,
        is_negated: bool = False,
    ) -> bool:
        """Records |first - second| <= atol + rtol * |second|. True means: hide its failure."""
        if sides.pair is None:
            return False
        for call in self.helper_calls:
            call.compared_elements = True
        if sides.is_empty:
            return False
        if not sides.is_inexact:
            check = check._replace(form="exact")
        share = self._measure(sides, *tolerance)
        if share is None:
            return False
        assertion = self.find(check, sides.dtype, *tolerance)
        self._record(assertion, failed, is_negated)
        return not is_negated and self._hides(assertion, failed, not share < _LEAST_FAILING_SHARE)

    def has_largest_error(self, sides: Sides, claimed: float) -> bool:
        """Checks our reading of a metric. The test may have rounded the difference to bf16."""
        largest = self._measure(sides, 1, 0)
        if largest is None:
            return False
        return abs(largest - claimed) <= largest / 64 or not math.isfinite(claimed)

    def metric(self, check: Check, value: float, limit: float, failed: bool) -> bool:
        """Records a number and its limit. True means: hide its failure."""
        assertion = self.find(check, "", limit, 0)

        def record() -> None:
            self.library.ts_python_measure_metric(value, limit, check.form == "upper")
            self._record(assertion, failed)

        if self.helper_calls:
            self.helper_calls[-1].metrics.append(record)
        else:
            record()
        return self._hides(assertion, failed, True)

    def other_failure(self, places: list[tuple[str, int]]) -> None:
        """Records that the test failed at a traceback's places, unless that is known already."""
        test = self.test
        assert test is not None
        path, lines = test.lines_in(places)
        if self.has_just_raised:
            self.has_just_raised = False  # a later subtest may fail for a reason of its own
            return
        key = (test.identity, lines[0], "other")
        if key not in self.assertions:
            self.assertions[key] = Assertion(identify(*key), False)
            description = {**test.place(path, lines[:1]), "form": "other"}
            self.wire.send(Message.DESCRIPTION, identify(*key), description)
        self.library.ts_python_measure_nothing()
        self._record(self.assertions[key], True)
