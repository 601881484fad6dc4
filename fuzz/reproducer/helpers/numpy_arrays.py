"""The tensors of a script that uses numpy."""

from __future__ import annotations

from functools import partial
from typing import Any

import ml_dtypes  # noqa: F401 (scripts name dtypes with it)
import numpy as np

from .common import MARGIN, span, stored_bytes


def load(name: str, file: str, dtype: Any) -> np.ndarray:
    return np.frombuffer(stored_bytes(file, name), dtype)


def blank(shape: tuple[int, ...], dtype: Any, strides: tuple[int, ...], offset: int = 0) -> Any:
    """An array of NaNs among NaNs, `offset` elements past a 64-byte boundary."""
    size = np.dtype(dtype).itemsize
    memory = np.ndarray((offset + span(shape, strides)) * size + 2 * MARGIN + 64, np.uint8)
    memory.fill(255)
    start = MARGIN + -memory.ctypes.data % 64 + offset * size
    return np.ndarray(shape, dtype, memory, start, [stride * size for stride in strides])


def strided(t: np.ndarray, strides: tuple[int, ...], offset: int = 0) -> np.ndarray:
    """The same values with these strides, and NaN around them and in the gaps."""
    view = blank(t.shape, t.dtype, strides, offset)
    own = tuple(slice(None if stride else 1) for stride in strides)
    view[own] = t[own]
    return view


def memory_of(t: np.ndarray) -> bytes:
    """All the bytes in and around an array that `blank` made."""
    return t.base.tobytes()


def is_intact_around(t: np.ndarray) -> bool:
    """Whether the margins and the gaps still hold their NaNs."""
    memory, start = t.base.copy(), t.ctypes.data - t.base.ctypes.data
    np.ndarray((*t.shape, t.itemsize), np.uint8, memory, start, (*t.strides, 1)).fill(255)
    return bool((memory == 255).all())


class GuardedAllocations:
    """Puts the arrays that a kernel asks for between margins, with NaN in the `empty` ones."""

    def __enter__(self) -> GuardedAllocations:
        kinds = ("empty", "zeros", "ones", "full")
        self.plain = {name: getattr(np, name) for kind in kinds for name in (kind, f"{kind}_like")}
        self.made: list[np.ndarray] = []
        for name in self.plain:
            setattr(np, name, partial(self.make, name))
        return self

    def __exit__(self, *_: Any) -> None:
        for name, function in self.plain.items():
            setattr(np, name, function)

    def make(self, name: str, *args: Any, **kwargs: Any) -> np.ndarray:
        a = self.plain[name](*args, **kwargs)
        if a.dtype.hasobject:
            return a
        strides = tuple(stride // a.itemsize for stride in a.strides)
        self.made.append(
            blank(a.shape, a.dtype, strides) if "empty" in name else strided(a, strides)
        )
        return self.made[-1]
