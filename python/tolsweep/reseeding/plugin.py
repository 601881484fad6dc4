"""The pytest hooks that seed each file, fixture and test on its own.

So a test draws the same numbers whichever other tests run, and a trial replays with one test.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import pytest

from .libraries import patch_libraries
from .seeds import Seeds, States, Stream

CONFTEST = ""  # stands for a file's name, for all that is imported before the first test file


class ImportWatch:
    """Notices random numbers that are drawn while a file is imported. No trial changes those."""

    def __init__(self, seeds: Seeds) -> None:
        self.seeds = seeds
        self.draws: dict[str, str] = {}  # by file: "seeded" or "unseeded"
        self.file = CONFTEST
        self.is_seeded = False
        self.states: dict[Stream, bytes] = {}

    def start(self, file: str, is_seeded: bool) -> None:
        self.file, self.is_seeded = file, is_seeded
        self.seeds.keys_made = 0
        self.mark()

    def mark(self) -> None:
        self.states = {stream: stream.as_bytes(state) for stream, state in self.seeds.save()}

    def look(self) -> None:
        before = self.states
        self.mark()
        if any(before.get(stream, state) != state for stream, state in self.states.items()):
            self.draws.setdefault(self.file, "seeded" if self.is_seeded else "unseeded")
        elif self.seeds.keys_made:
            self.draws.setdefault(self.file, "seeded")

    def around_seed(self, seed_it: Callable[[], Any]) -> Any:
        self.look()
        result = seed_it()
        self.is_seeded = True
        self.mark()
        return result

    def add(self, stream: Stream) -> None:
        self.states[stream] = stream.as_bytes(stream.get_state())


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

    def pytest_collection_finish(self) -> None:
        self.imports.look()
        self.import_setters = set(self.seeds.setters)
        self.seeds.on_seed = lambda seed_it: seed_it()
        self.seeds.on_stream = lambda stream: None
        self.seeds.adopts = False
        self.start_trial(self.trial)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        self.seeds.enter(item.nodeid)
        if self.seeds.trial > 0:
            self.seeds.restart_streams()
        else:
            self.seeds.restore(self.first_states.setdefault(item.nodeid, self.seeds.save()))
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
