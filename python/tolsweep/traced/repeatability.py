"""Refuses a reference whose answer depends on more than its inputs."""

from __future__ import annotations

import contextlib
import random
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import torch

from .plan import Plan
from .rules import UNINITIALISED
from .source import UNKNOWN_LINE, Line, Untraceable, is_users, refusal
from .tape import Step
from .values import replay_values


def generator_states() -> list[Any]:
    """Those of Python's and numpy's global generators. The recorder sees PyTorch's draws itself."""
    states: list[Any] = [random.getstate()]
    if "numpy.random" in sys.modules:
        _, key, *rest = sys.modules["numpy.random"].get_state()
        states += [key.tobytes(), *rest]
    return states


def refusal_of_draw(run_again: Callable[[], Any]) -> Untraceable:
    """Runs the reference a line at a time, to find the first that moves a generator."""
    states = generator_states()
    last = UNKNOWN_LINE

    def watch(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal last
        if not is_users(frame.f_code.co_filename) or generator_states() != states:
            return None
        last = Line(frame.f_code.co_filename, frame.f_lineno)
        return watch

    previous = sys.gettrace()
    sys.settrace(watch)
    try:
        with contextlib.suppress(Untraceable):
            run_again()
    finally:
        sys.settrace(previous)
    return refusal(
        last,
        "draws from Python's or numpy's random generator, so it has no one answer. "
        "Pass the random values as an input",
    )


def check_initialised(plan: Plan, values: Sequence[torch.Tensor]) -> None:
    """The recorder fills new float memory with NaN, so a second run is seldom needed. It is if a
    NaN arrives, or if integers or a comparison could have hidden one."""
    buffers = [step for step in plan.steps if step.name in UNINITIALISED]
    if not buffers:
        return
    if plan.makes_integers or any(value.isnan().any() for value in values):
        for suspects in ([buffers] if len(buffers) > 1 else []) + [[step] for step in buffers]:
            if not _matters(plan, suspects, values):
                if suspects is buffers:
                    return
            elif suspects is not buffers:
                raise refusal(
                    suspects[0].line,
                    f"returns values that depend on uninitialised memory from {suspects[0].name}. "
                    "Write every element, or start from zeros",
                )


def _matters(plan: Plan, buffers: Sequence[Step], values: Sequence[torch.Tensor]) -> bool:
    def refill(step: Step, args: list[Any], kwargs: dict[str, Any]) -> Any:
        result = step.op(*args, **kwargs)
        if step.name in UNINITIALISED:
            result.fill_(1 if step in buffers else torch.nan if result.is_floating_point() else 0)
        return result

    try:
        others = replay_values(plan, refill)
    except (RuntimeError, IndexError):
        return True
    return not all(
        a.shape == b.shape and torch.allclose(a, b, rtol=1e-9, atol=0, equal_nan=True)
        for a, b in zip(values, others)
    )
