"""The ways in which opening or calling a Python kernel ends early."""

from __future__ import annotations

import os
import traceback

_PACKAGE = os.path.dirname(__file__) + os.sep


class Unsupported(Exception):
    """A kernel raises this to decline a case, and gives the reason."""


class Refused(Exception):
    """A kernel cannot be opened, or its answer cannot be used. The message is all there is."""


def describe(error: BaseException) -> str:
    """The error's own line first, for tables that show one, and then the user's traceback."""
    headline = "".join(traceback.format_exception_only(type(error), error)).strip()
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((_PACKAGE, "<frozen importlib"))
    ]
    if not frames:
        return headline
    # A message has limited room, and the two ends of a deep stack say the most.
    lines = traceback.format_list(frames)
    if len(lines) > 8:
        lines[4:-4] = ["  ...\n"]
    return f"{headline[:1000]}\nTraceback (most recent call last):\n{''.join(lines).rstrip()}"
