"""Runs one test as pytest would, again and again in one process, and reports how it ended."""

from __future__ import annotations

import os
import re
import time
import traceback
import unittest
from collections.abc import Iterator
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from ..reseeding.plugin import Reseeding
from .catalogue import Test
from .conditions import Conditions
from .recorder import Recorder
from .wire import Flag, Message, Outcome

_LONGEST_MESSAGE = 200
_UNEXPECTED_PASS = re.compile(r"\[XPASS|(Failed: )?Unexpected success")


def _renew(item: Any) -> None:
    """pytest expects to run an item once. It keeps its class's instance, and all its output."""
    item._report_sections.clear()
    item.user_properties.clear()
    owner = getattr(item, "cls", None)
    if owner is not None and not issubclass(owner, unittest.TestCase):
        item.__dict__.pop("_instance", None)
        item._obj = item._getobj()


def _whose(path: str, folder: str) -> str:
    package = re.search(r"-packages/([^/.]+)", path)
    return package[1] if package else os.path.relpath(path, folder)


class Running:
    def __init__(self, recorder: Recorder, conditions: Conditions, reseeding: Reseeding) -> None:
        self.recorder = recorder
        self.conditions = conditions
        self.reseeding = reseeding
        self.outcome = Outcome.PASSED
        self.message = ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        runtestprotocol(item, log=False, nextitem=nextitem)
        return True

    def _note_failure(self, failure: Any) -> None:
        if self.outcome != Outcome.FAILED:
            text = str(failure.value).strip().partition("\n")[0]
            self.message = f"{failure.typename}: {text}"[:_LONGEST_MESSAGE]
        self.outcome = Outcome.FAILED
        stack = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(failure.tb)]
        self.recorder.other_failure(stack[::-1])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Iterator[None]:
        """Each subtest has a report too, which comes before that of its test."""
        report: Any = (yield).get_result()  # type: ignore[attr-defined]
        test = self.recorder.test
        if test is None:
            return
        is_expected = hasattr(report, "wasxfail")
        is_unexpected_pass = report.failed and bool(_UNEXPECTED_PASS.match(str(report.longrepr)))
        test.is_expected_to_fail |= is_expected or is_unexpected_pass
        if call.excinfo and (report.failed or is_expected) and not is_unexpected_pass:
            self._note_failure(call.excinfo)
        elif self.outcome != Outcome.FAILED and report.when != "teardown":
            is_skipped = report.skipped and not is_expected
            self.outcome = Outcome.SKIPPED if is_skipped else Outcome.PASSED

    def _notes(self, test: Test) -> str:
        """Of the run as written: whose seeds a trial replaces, and helpers that we cannot read."""
        setters = self.reseeding.seeds.setters | self.reseeding.import_setters
        notes = [f"seeds {_whose(path, test.catalogue.folder)}" for path in setters]
        notes += [f"unread {name}" for name in self.conditions.helpers.unread]
        return "".join(f"\n{note}" for note in sorted(set(notes)))

    def run(self, test: Test, next_test: Test | None, is_as_written: bool, goes_on: bool) -> None:
        item, recorder, seeds = test.item, self.recorder, self.reseeding.seeds
        recorder.wire.send(Message.START, test.identity)
        self.outcome, self.message = Outcome.PASSED, ""
        seeds.setters.clear()
        self.conditions.helpers.unread.clear()
        markers = list(item.own_markers)
        _renew(item)
        # Hiding a failure would turn an expected one into a pass.
        recorder.start(test, goes_on and not test.is_expected_to_fail)
        started = time.perf_counter()
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=next_test and next_test.item)
        seconds = time.perf_counter() - started
        recorder.test = None
        item.own_markers[:] = markers
        self.conditions.operands.clear()
        if is_as_written and self.outcome == Outcome.PASSED:
            for assertion in recorder.raised:  # the test passed, so it wanted these to fail
                assertion.is_expected_to_fail = True
        flags = Flag.EXPECTED if test.is_expected_to_fail else Flag.NONE
        flags |= Flag.SEEDED if seeds.setters or self.reseeding.import_setters else Flag.NONE
        message = self.message + (self._notes(test) if is_as_written else "")
        recorder.wire.end_test(test.identity, self.outcome, flags, seconds, message)
