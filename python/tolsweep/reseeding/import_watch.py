"""Notices random numbers that are drawn while a file is imported. No trial changes those."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .seeds import Seeds, Stream

CONFTEST = ""  # stands for a file's name, for all that is imported before the first test file


class ImportWatch:
    def __init__(self, seeds: Seeds) -> None:
        self.seeds = seeds
        self.draws: dict[str, str] = {}  # by file: "seeded" or "unseeded"
        self.file = CONFTEST
        self.is_seeded = False
        self.is_in_library = False
        self.states: dict[Stream, bytes] = {}

    def start(self, file: str, is_seeded: bool) -> None:
        self.file, self.is_seeded = file, is_seeded
        self.mark()

    def mark(self) -> None:
        self.states = {stream: stream.as_bytes(state) for stream, state in self.seeds.save()}
        self.seeds.keys_made = 0

    def look(self) -> None:
        before, keys_made = self.states, self.seeds.keys_made
        self.mark()
        if self.is_in_library:
            return
        if any(before.get(stream, state) != state for stream, state in self.states.items()):
            self.note("seeded" if self.is_seeded else "unseeded")
        elif keys_made:
            self.note("seeded")

    def note(self, kind: str) -> None:
        if self.draws.get(self.file) != "unseeded":
            self.draws[self.file] = kind

    def around_seed(self, seed_it: Callable[[], Any]) -> Any:
        self.look()
        result = seed_it()
        self.is_seeded = True
        self.mark()
        return result

    @contextmanager
    def around_import(self, path: str) -> Iterator[None]:
        """What an installed library draws as it loads is no data of the tests."""
        if self.is_in_library or "-packages" not in path:
            yield
            return
        self.look()
        self.is_in_library = True
        try:
            yield
        finally:
            self.is_in_library = False
            self.mark()

    def add(self, stream: Stream) -> None:
        self.states[stream] = stream.as_bytes(stream.get_state())
