"""Finds the line of the user's reference that is running, and refuses a reference by that line."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Iterable, Iterator
from functools import cache
from types import FrameType
from typing import NamedTuple

import torch

_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_SOLVING = os.path.join(os.path.dirname(__file__), "solving.py")
_LIBRARY_FOLDERS = (os.path.dirname(torch.__file__) + os.sep, "<frozen ")
_HELPERS = tuple(f"{os.sep}{name}{os.sep}" for name in ("einops", "opt_einsum", "numpy"))


class Untraceable(Exception):
    """The reference has no fp64 values that can be trusted. The message names its line."""


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        is_near = self.file.startswith(os.getcwd() + os.sep)
        return f"{os.path.relpath(self.file) if is_near else self.file}:{self.number}"


UNKNOWN_LINE = Line("<reference>", 0)


def refusal(line: Line, cause: str) -> Untraceable:
    return Untraceable(f"{line}: the reference {cause}")


@cache
def is_users(file: str) -> bool:
    if file.startswith((_OWN_FOLDER, *_LIBRARY_FOLDERS)) or any(h in file for h in _HELPERS):
        return False
    return os.path.dirname(file) != os.path.dirname(os.__file__)


def _first_of_users(frames: Iterable[tuple[FrameType, int]]) -> Line:
    """A reference that is one of PyTorch's own modules is named by its outermost line."""
    fallback = UNKNOWN_LINE
    for frame, number in frames:
        file = frame.f_code.co_filename
        if file == _SOLVING:
            break
        if is_users(file):
            return Line(file, number)
        if not file.startswith(_OWN_FOLDER) and frame.f_code.co_name == "forward":
            fallback = Line(file, number)
    return fallback


def _callers() -> Iterator[tuple[FrameType, int]]:
    frame: FrameType | None = sys._getframe(3)
    while frame is not None:
        yield frame, frame.f_lineno
        frame = frame.f_back


def running_line() -> Line:
    return _first_of_users(_callers())


def line_that_raised(error: BaseException) -> Line:
    return _first_of_users(reversed(list(traceback.walk_tb(error.__traceback__))))
