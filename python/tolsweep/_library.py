"""The calls into python/library.c, whose structs these mirror."""

from __future__ import annotations

import atexit
import ctypes
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import POINTER, c_bool, c_char_p, c_int64, c_void_p
from functools import cache
from typing import NamedTuple

from ._command import Error, environment, prefix, word
from ._tensors import Dense

INPUT = -1


class Operand(NamedTuple):
    name: str | None
    position: int  # among the outputs, or INPUT
    tensor: Dense


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("position", c_int64),
        ("dtype", c_char_p),
        ("rank", c_int64),
        ("shape", POINTER(c_int64)),
        ("data", c_void_p),
        ("strides", c_char_p),
    )


class _Case(ctypes.Structure):
    _fields_ = (
        ("word_count", c_int64),
        ("words", POINTER(c_char_p)),
        ("tensor_count", c_int64),
        ("tensors", POINTER(_Tensor)),
    )


Span = tuple[int, int]  # an address and a size
_Answerer = ctypes.CFUNCTYPE(c_bool, c_char_p, c_void_p, c_int64, c_void_p, c_int64)

_NOTHING = ctypes.c_double()  # an empty tensor may have no address


def _pack_tensor(operand: Operand) -> _Tensor:
    tensor = operand.tensor
    return _Tensor(
        None if operand.name is None else operand.name.encode(),
        operand.position,
        tensor.dtype.encode(),
        len(tensor.shape),
        (c_int64 * len(tensor.shape))(*tensor.shape),
        tensor.address or ctypes.addressof(_NOTHING),
        word(tensor.strides).encode() if tensor.strides else None,
    )


def _pack(words: Sequence[str], operands: Sequence[Operand]) -> _Case:
    return _Case(
        len(words),
        (c_char_p * len(words))(*map(os.fsencode, words)),
        len(operands),
        (_Tensor * len(operands))(*map(_pack_tensor, operands)),
    )


@cache
def _load() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(prefix() / "lib" / "tolsweep" / "tolsweep-python.so"))
    except OSError as error:
        raise Error(f"cannot load tolsweep's library: {error}") from None
    signatures: list[tuple[str, type | None, list[type]]] = [
        ("open", c_void_p, []),
        ("read_config", c_bool, [c_void_p, c_char_p]),
        ("judge", c_char_p, [c_void_p, POINTER(_Case)]),
        ("check", c_char_p, [c_void_p, POINTER(_Case), _Answerer]),
        ("save", c_bool, [c_void_p, POINTER(_Case), c_char_p]),
        ("error", c_char_p, [c_void_p]),
        ("close", None, [c_void_p]),
    ]
    for name, result, arguments in signatures:
        function = getattr(library, f"ts_python_{name}")
        function.restype, function.argtypes = result, arguments
    return library


class Session:
    """A config's custom ops, and the workers that judging them has started."""

    def __init__(self, config: str | None) -> None:
        self._library = _load()
        self._handle = self._library.ts_python_open()
        if config and not self._library.ts_python_read_config(self._handle, os.fsencode(config)):
            error = self._error()
            self.close()
            raise error

    def _error(self) -> Error:
        return Error(self._library.ts_python_error(self._handle).decode(errors="replace"))

    def judge(self, words: Sequence[str], operands: Sequence[Operand]) -> bytes:
        answer: bytes | None = self._library.ts_python_judge(self._handle, _pack(words, operands))
        if answer is None:
            raise self._error()
        return answer

    def check(
        self,
        words: Sequence[str],
        operands: Sequence[Operand],
        answer: Callable[[bytes, Span, Span], None],
    ) -> bytes:
        """`answer` takes a request of runner/traced/traced.c, its payload, and room to fill."""
        raised: list[BaseException] = []

        def answer_safely(text: bytes, payload: int, size: int, room: int, room_size: int) -> bool:
            try:
                answer(text, (payload, size), (room, room_size))
            except BaseException as error:  # nothing can be raised through C
                raised.append(error)
            return not raised

        case = _pack(words, operands)
        found: bytes | None = self._library.ts_python_check(
            self._handle, case, _Answerer(answer_safely)
        )
        if found is None:
            raise raised[0] if raised else self._error()
        return found

    def save(self, words: Sequence[str], operands: Sequence[Operand], path: str) -> None:
        case = _pack(words, operands)
        if not self._library.ts_python_save(self._handle, case, os.fsencode(path)):
            raise self._error()

    def close(self) -> None:
        self._library.ts_python_close(self._handle)


_lock = threading.Lock()
_sessions: dict[str | None, tuple[int, Session]] = {}  # with the time of the config's last change


@atexit.register
def _close_all() -> None:
    with _lock:
        while _sessions:
            _sessions.popitem()[1][1].close()


def _forget_all() -> None:
    """The workers belong to the parent of a fork."""
    global _lock
    _lock = threading.Lock()
    _sessions.clear()


os.register_at_fork(after_in_child=_forget_all)


@contextmanager
def session(config: str | None) -> Iterator[Session]:
    """The session for an absolute path, for this thread alone while the block lasts."""
    changed = os.stat(config).st_mtime_ns if config and os.path.exists(config) else 0
    with _lock:
        if config in _sessions and _sessions[config][0] != changed:
            _sessions.pop(config)[1].close()
        if config not in _sessions:
            _sessions[config] = (changed, Session(config))
        # The library reads this when it starts a worker. Python's own view of it stays as it was.
        os.putenv("TOLSWEEP_PYTHON", environment()["TOLSWEEP_PYTHON"])
        yield _sessions[config][1]
