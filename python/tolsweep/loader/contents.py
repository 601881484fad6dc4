"""The tensors and the metadata that a file has given so far."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, Union

Bytes = Union[bytes, memoryview]

# From the name that torch and numpy share, to safetensors'. These are no dtypes of tolsweep's, but
# it widens them as it reads. serve.py adds those that are.
DTYPES = {"int16": "I16", "uint32": "U32", "uint16": "U16", "bool": "BOOL"}
_LONGEST_NAME = 400
_LONGEST_VALUE = 65536


class Refusal(Exception):
    """Why a file is not read, in words that follow its name."""


def printable(text: str) -> str:
    """C has no room for a zero byte in a string, nor UTF-8 for a lone surrogate."""
    return text.replace("\0", " ").encode(errors="replace").decode()


class Contents:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.unusable: dict[str, str] = {}  # why, by the tensor's name
        self._metadata: dict[str, str] = {}
        self._entries: dict[str, Any] = {}
        self._data: list[Bytes] = []
        self._size = 0

    def _claim(self, name: str) -> str:
        name = printable(name[-_LONGEST_NAME:])
        if name in self._metadata or name in self._entries or name == "__metadata__":
            raise Refusal(f'it uses the name "{name:.100}" twice')
        return name

    def _add_entry(self, name: str, dtype: str, shape: Sequence[int], data: Bytes) -> None:
        offsets = [self._size, self._size + len(data)]
        self._entries[name] = {"dtype": dtype, "shape": list(shape), "data_offsets": offsets}
        self._data.append(data)
        self._size += len(data)

    def add_setting(self, name: str, value: object) -> None:
        self._metadata[self._claim(name)] = printable(str(value)[:_LONGEST_VALUE])

    def add_unusable(self, name: str, why: str) -> None:
        """The case may not need it, so this is no error yet."""
        name = self._claim(name)
        self.unusable[name] = printable(why)
        self._add_entry(name, "none", [], b"")

    def accepts(self, name: str, dtype: str, size: int) -> bool:
        """Whether to make a dense copy of this many bytes. If not, the tensor is unusable."""
        if dtype not in DTYPES:
            self.add_unusable(name, f"tolsweep has no dtype {dtype:.40}")
        elif self._size + size > self.limit:
            raise Refusal(f"its tensors take more than the limit of {self.limit:,} bytes")
        return dtype in DTYPES

    def add_tensor(self, name: str, dtype: str, shape: Sequence[int], data: Bytes) -> None:
        """`data` is dense and little-endian."""
        self._add_entry(self._claim(name), DTYPES[dtype], shape, data)

    def safetensors(self) -> list[Bytes]:
        header = json.dumps({"__metadata__": self._metadata, **self._entries}).encode()
        return [len(header).to_bytes(8, "little"), header, *self._data]
