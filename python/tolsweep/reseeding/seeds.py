"""The seeds of a trial, and the generators that must start from them."""

from __future__ import annotations

import hashlib
import operator
import os
import pickle
import sys
import sysconfig
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Every library takes a seed of this size, and keeps all of it.
_MASK = 2**31 - 1
_UNSET = object()
OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
STANDARD_FOLDER = sysconfig.get_path("stdlib") + os.sep
# Modules that only pass a seed on. Importing Dynamo wraps torch.manual_seed in the last two.
_WRAPPERS = ("random", "torch._compile", "torch._dynamo.eval_frame")


@dataclass(eq=False)
class Stream:
    """One generator. Streams that have the same name are given the same seed."""

    name: object
    seed: Callable[[int], object]
    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]
    as_bytes: Callable[[Any], bytes] = pickle.dumps
    is_global: bool = False


States = list[tuple[Stream, Any]]


def _scramble(number: int) -> int:
    """A permutation of the 31-bit numbers, since each step can be undone."""
    for multiplier in (0x2C1B3C6D, 0x297A2D39):
        number = (number ^ number >> 15) * multiplier & _MASK
    return number ^ number >> 15


def _caller() -> str | None:
    """The file that is setting a seed, or None for the standard library's own use."""
    frame: Any = sys._getframe(1)
    while frame.f_back and (
        frame.f_code.co_filename.startswith(OWN_FOLDER)
        or frame.f_globals.get("__name__") in _WRAPPERS
    ):
        frame = frame.f_back
    path: str = frame.f_code.co_filename
    return None if path.startswith(STANDARD_FOLDER) and "-packages" not in path else path


class Seeds:
    """Trial 0 is the suite as written. It is also in force while tests are collected."""

    def __init__(self, run_seed: int) -> None:
        self.run_seed = run_seed
        self.trial = 0
        self.place = ""  # the test, fixture or file that is running
        self.streams: list[Stream] = []  # the global ones, and any that outlive one test
        self.adopts = True  # whether a generator that is made now may outlive one test
        self.setters: set[str] = set()  # the files that have fixed a seed
        self.keys_made = 0  # of JAX's, which have no state that a draw would change
        self.on_seed: Callable[[Callable[[], Any]], Any] = lambda seed_it: seed_it()
        self.on_stream: Callable[[Stream], None] = lambda stream: None
        self._issued: set[int] = set()
        self._unseeded: Counter[str] = Counter()
        self._is_seeding = False

    def start_trial(self, trial: int) -> None:
        self.trial = trial
        self._issued.clear()

    def derive(self, *name: object) -> int:
        """For one name, no two trials have the same seed."""
        digest = hashlib.blake2b(repr((self.run_seed, name)).encode(), digest_size=8).digest()
        key = int.from_bytes(digest, "little")
        seed = _scramble(_scramble((key + self.trial) & _MASK) ^ (key >> 32 & _MASK))
        self._issued.add(seed)
        return seed

    def map(self, seed: Any) -> Any:
        """Equal seeds stay equal. One that we issued has been read back, and stays as it is."""
        if self.trial == 0:
            return seed
        if isinstance(seed, (str, bytes, float)):
            return self.derive(seed)
        if isinstance(seed, (list, tuple)) or getattr(seed, "ndim", 0) == 1:
            return [self.map(part) for part in seed]
        try:
            number = operator.index(seed)
        except TypeError:  # such as another generator, or a traced value
            return seed
        return seed if number in self._issued or number < 0 else self.derive(number)

    def call(self, function: Callable[[Any], Any], seed: Any) -> Any:
        """Calls a library's function that takes a seed, where None asks for a random one."""
        caller = None if self._is_seeding else _caller()
        if caller is None:
            return function(seed)
        if seed is None:
            self._unseeded[caller] += 1
            name = (self.place, os.path.basename(caller), self._unseeded[caller])
            return self.quietly(lambda: function(self.derive(*name)))
        self.setters.add(caller)
        return self.on_seed(lambda: self.quietly(lambda: function(self.map(seed))))

    def quietly(self, action: Callable[[], Any]) -> Any:
        """Seeding functions call each other, and only the first of them maps the seed."""
        was_seeding, self._is_seeding = self._is_seeding, True
        # torch.manual_seed formats the whole stack for each kind of device, which takes longer
        # than a small test does.
        limit = vars(sys).get("tracebacklimit", _UNSET)
        sys.tracebacklimit = 0
        try:
            return action()
        finally:
            self._is_seeding = was_seeding
            if limit is _UNSET:
                vars(sys).pop("tracebacklimit", None)
            else:
                sys.tracebacklimit = limit

    def is_users_call(self) -> bool:
        return not self._is_seeding

    def add_global(self, stream: Stream) -> None:
        stream.is_global = True
        self.streams.append(stream)
        self.restart(stream)
        self.on_stream(stream)

    def adopt(self, stream: Stream) -> None:
        """A generator that tests share must restart for each, or none could be replayed alone."""
        # A library's own generators are many, and restarting each would slow every test.
        if self.adopts and self.is_users_call() and "-packages" not in (_caller() or "-packages"):
            self.streams.append(stream)
            self.on_stream(stream)

    def restart(self, stream: Stream) -> None:
        self.quietly(lambda: stream.seed(self.derive(self.place, stream.name)))

    def enter(self, place: str) -> None:
        self.place = place
        self._unseeded.clear()

    def restart_streams(self, only_global: bool = False) -> None:
        for stream in self.streams:
            if stream.is_global or not only_global:
                self.restart(stream)

    def save(self) -> States:
        return [(stream, stream.get_state()) for stream in self.streams]

    def restore(self, states: States) -> None:
        self.quietly(lambda: [stream.set_state(state) for stream, state in states])
