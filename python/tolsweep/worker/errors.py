"""The ways in which opening or calling a Python kernel ends early."""

from __future__ import annotations

import os
import traceback

_PACKAGE = os.path.dirname(__file__) + os.sep
_MOST_FRAMES = 8


class Unsupported(Exception):
    """A kernel raises this to decline a case, and gives the reason."""


class Refused(Exception):
    """A kernel cannot be opened, or its answer cannot be used. The message is all there is."""


def _frames(error: BaseException) -> list[traceback.FrameSummary]:
    """They go on into the error's cause, where Triton's interpreter leaves the kernel's line."""
    frames = traceback.extract_tb(error.__traceback__)
    if error.__cause__ is not None:
        frames += traceback.extract_tb(error.__cause__.__traceback__)
    return [one for one in frames if not one.filename.startswith((_PACKAGE, "<frozen importlib"))]


def _most_telling(frames: list[traceback.FrameSummary]) -> set[int]:
    """A message has limited room. The user's own frames and the stack's two ends say the most."""

    def rank(i: int) -> tuple[bool, int]:
        depth = min(i, len(frames) - 1 - i)
        return depth > 0 and "-packages" in frames[i].filename, depth

    return set(sorted(range(len(frames)), key=rank)[:_MOST_FRAMES])


def describe(error: BaseException) -> str:
    """The error's own line first, for tables that show one, and then the user's traceback."""
    headline = "".join(traceback.format_exception_only(type(error), error)).strip()
    frames = _frames(error)
    if not frames:
        return headline
    shown = _most_telling(frames)
    lines = [headline[:1000], "Traceback (most recent call last):"]
    for i, frame in enumerate(frames):
        if i in shown:
            lines.append(f'  File "{frame.filename}", line {frame.lineno}, in {frame.name}')
            lines += [f"    {frame.line}"] if frame.line else []
        elif i - 1 in shown:
            lines.append("  ...")
    return "\n".join(lines)
