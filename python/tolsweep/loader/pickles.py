"""Prepares a pickle for torch.load(weights_only=True), which knows only protocol 2 and has to be
told of each class in advance. This lists a pickle's instructions, and carries out none of them."""

from __future__ import annotations

import io
import pickle
import pickletools
from _compat_pickle import IMPORT_MAPPING, NAME_MAPPING
from typing import Any

_STRINGS = {"BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"}
_BYTES = {"BINBYTES", "SHORT_BINBYTES", "BINBYTES8", "BYTEARRAY8"}


def _four_bytes(number: int) -> bytes:
    return number.to_bytes(4, "little")


def _encoded(item: str | bytes) -> bytes:
    """A string, as the instruction that gives it. Anything else is an instruction already."""
    if isinstance(item, bytes):
        return item
    utf8 = item.encode(errors="surrogatepass")
    return pickle.BINUNICODE + _four_bytes(len(utf8)) + utf8


def _global(module: object, name: object) -> bytes:
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


class _Rewriter:
    """Strings stay as they are until the end, since STACK_GLOBAL takes back the last two."""

    def __init__(self) -> None:
        self.items: list[str | bytes] = []
        self._memo: list[str | None] = []

    def _memoize(self) -> None:
        last = self.items[-1]
        if isinstance(last, bytes):
            self.items.append(pickle.LONG_BINPUT + _four_bytes(len(self._memo)))
        self._memo.append(last if isinstance(last, str) else None)

    def add(self, op: str, argument: Any, raw: bytes) -> None:
        is_remembered = op.endswith("BINGET") and argument < len(self._memo)
        string = self._memo[argument] if is_remembered else argument if op in _STRINGS else None
        if string is not None:
            self.items.append(string)
        elif op in _BYTES:
            arguments = [argument.decode("latin1"), "latin1", pickle.TUPLE2]
            self.items += [_global("_codecs", "encode"), *arguments, pickle.REDUCE]
        elif op == "STACK_GLOBAL":
            self.items[-2:] = [_global(*self.items[-2:])]
        elif op == "MEMOIZE":
            self._memoize()
        elif op not in ("PROTO", "FRAME"):
            self.items.append(raw)


def as_protocol_2(data: bytes, start: int = 0) -> tuple[bytes, int]:
    """The pickle that begins at `start`, and where it ended."""
    stream = io.BytesIO(data)
    stream.seek(start)
    rewriter = _Rewriter()
    for op, argument, position in pickletools.genops(stream):
        rewriter.add(op.name, argument, data[position : stream.tell()])
    if data[start + 1] == 2:
        return data[start : stream.tell()], stream.tell()
    return b"".join([pickle.PROTO + b"\2", *map(_encoded, rewriter.items)]), stream.tell()


def _spellings(line: str) -> set[str]:
    """Protocol 2 has Python 2's names for the standard library, and torch translates only some."""
    module, _, name = line.partition(" ")
    modern = NAME_MAPPING.get((module, name), (IMPORT_MAPPING.get(module, module), name))
    return {f"{module}.{name}", ".".join(modern)}


def global_names(pickled: bytes) -> set[str]:
    """The classes and functions that a pickle of protocol 2 names."""
    lines = {str(line) for op, line, _ in pickletools.genops(pickled) if op.name == "GLOBAL"}
    return {name for line in lines for name in _spellings(line)}
