"""The pytest hooks that seed each file, fixture and test on its own.

So a test draws the same numbers whichever other tests run, and a trial replays with one test.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pytest
from _pytest import runner

from .import_watch import CONFTEST, ImportWatch
from .imports import around_import
from .libraries import patch_libraries
from .properties import pin_examples
from .seeds import Seeds, States, Stream


class RunOnce:
    """A plugin that reruns a failed test would go on to other numbers, and hide the failure."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        runner.pytest_runtest_protocol(item, nextitem)
        return True


class Reseeding:
    def __init__(self, run_seed: int, trial: int) -> None:
        self.seeds = Seeds(run_seed)
        self.trial = trial
        self.imports = ImportWatch(self.seeds)
        self.conftest_is_seeded: bool | None = None
        self.import_setters: set[str] = set()
        self.first_states: dict[str, States] = {}  # with which each test first ran as written
        self.fixture_streams: list[Stream] = []

    def install(self, config: pytest.Config) -> None:
        config.pluginmanager.set_blocked("randomly")  # it would reorder the tests and reseed them
        self.seeds.on_seed = self.imports.around_seed
        self.seeds.on_stream = self.imports.add
        around_import.append(self.imports.around_import)
        patch_libraries(self.seeds)
        config.pluginmanager.register(self, "tolsweep-reseeding")

    def start_trial(self, trial: int) -> None:
        self.seeds.streams = [s for s in self.seeds.streams if s not in self.fixture_streams]
        self.fixture_streams.clear()
        self.seeds.start_trial(trial)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Iterator[None]:
        if not isinstance(collector, pytest.Module):
            yield
            return
        self.imports.look()
        if self.conftest_is_seeded is None:
            self.conftest_is_seeded = self.imports.is_seeded
        before = self.seeds.save()
        self.seeds.enter(collector.nodeid)
        if not self.conftest_is_seeded:
            self.seeds.restart_streams(only_global=True)
        self.imports.start(collector.nodeid, self.conftest_is_seeded)
        yield
        self.imports.look()
        # As written, the tests go on from the last seed that any import has set.
        if not self.imports.is_seeded:
            self.seeds.restore(before)
        self.imports.start(CONFTEST, self.conftest_is_seeded)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.imports.look()
        around_import.remove(self.imports.around_import)
        for item in session.items:
            pin_examples(item)
        self.import_setters = set(self.seeds.setters)
        self.seeds.on_seed = lambda seed_it: seed_it()
        self.seeds.on_stream = lambda stream: None
        self.seeds.adopts = False
        self.start_trial(self.trial)

    def _resume_as_written(self, test: str) -> None:
        states = self.first_states.setdefault(test, self.seeds.save())
        self.seeds.restore(states)
        # The test itself may have been the first to import a library, as of `numpy.random`.
        for stream in self.seeds.streams[len(states) :]:
            self.seeds.restart(stream)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        self.seeds.enter(item.nodeid)
        if self.seeds.trial > 0:
            self.seeds.restart_streams()
        else:
            self._resume_as_written(item.nodeid)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Iterator[None]:
        """Any of several tests may be the first to ask for a fixture that they share."""
        seeds = self.seeds
        if request.scope == "function" or seeds.trial == 0:
            yield
            return
        test, states, known = seeds.place, seeds.save(), len(seeds.streams)
        seeds.enter(f"{request.node.nodeid} {fixturedef.argname} {request.param_index}")
        seeds.restart_streams()
        seeds.adopts = True
        yield
        seeds.adopts = False
        seeds.enter(test)
        seeds.restore(states)
        for stream in seeds.streams[known:]:
            seeds.restart(stream)
            if not stream.is_global:
                self.fixture_streams.append(stream)
