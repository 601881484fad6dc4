"""The form of a rule: `radius(meter, y, *arguments)`, with a Ball for each tensor.

y is the op's result, or a list of them. A rule returns y's radius, or a list likewise, and may add
to y's facts. It never changes its arguments' tensors.
"""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, NamedTuple


class Role(enum.Enum):
    MOVES = enum.auto()  # it only moves values, so a rounding that is pending stays so
    SELECTS = enum.auto()  # it reads values, but its result needs no rounding
    ROUNDS = enum.auto()


class Rule(NamedTuple):
    role: Role
    radius: Callable[..., Any]
