"""The calls into python/pytest_library.c, which measures arrays and speaks to the judge.

sweep/pytest/protocol.h has the messages, and analysis/measure/result.h the numbers.
"""

from __future__ import annotations

import ctypes
import enum
import hashlib
import json
import os
from ctypes import c_char_p, c_double, c_int, c_int64, c_uint, c_uint64, c_void_p
from typing import Any

_SOCKET = 3


class Message(enum.IntEnum):
    READY = 0
    REFUSAL = 1
    DESCRIPTION = 2
    START = 3
    DONE = 5


class Outcome(enum.IntEnum):
    PASSED = 0
    FAILED = 6
    SKIPPED = 7


class Flag(enum.IntFlag):
    NONE = 0
    FAILED = 1 << 9
    EXPECTED = 1 << 10
    SEEDED = 1 << 12


_SIGNATURES: list[tuple[str, Any, list[Any]]] = [
    ("start", None, []),
    ("settle", None, []),
    ("send", None, [c_int, c_uint64, c_char_p]),
    ("measure", c_double, [c_char_p, c_void_p, c_char_p, c_void_p, c_int64, c_double, c_double]),
    ("measure_reduced", c_double, [c_char_p, c_void_p, c_int64, c_double, c_double]),
    ("measure_metric", None, [c_double, c_double, ctypes.c_bool]),
    ("measure_nothing", None, []),
    ("record", None, [c_uint64, c_uint]),
    ("end_test", None, [c_uint64, c_int, c_uint, c_double, c_char_p]),
]


def identify(*name: object) -> int:
    """A test's or an assertion's id, which is the same in every worker."""
    return int.from_bytes(hashlib.blake2b(repr(name).encode(), digest_size=8).digest(), "big")


def _encode(text: str) -> bytes:
    return text.replace("\0", " ").encode(errors="replace")


class Wire:
    def __init__(self, library_path: str) -> None:
        self.library = ctypes.CDLL(library_path)
        for name, result, arguments in _SIGNATURES:
            function = getattr(self.library, f"ts_python_{name}")
            function.restype, function.argtypes = result, arguments
        self.library.ts_python_start()
        self.requests = os.fdopen(_SOCKET, "rb", closefd=False)

    def send(self, message: Message, identity: int = 0, body: Any = None) -> None:
        text = "" if body is None else json.dumps(body, ensure_ascii=False)
        self.library.ts_python_send(message, identity, _encode(text))

    def refuse(self, reason: str) -> None:
        self.send(Message.REFUSAL, body={"reason": reason})

    def receive(self) -> dict[str, Any] | None:
        line = self.requests.readline()
        return json.loads(line) if line else None

    def end_test(
        self, identity: int, outcome: Outcome, flags: Flag, seconds: float, text: str
    ) -> None:
        self.library.ts_python_end_test(identity, outcome, flags, seconds, _encode(text))
