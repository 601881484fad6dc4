"""Replays a plan for its values alone, with any of its steps changed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from .plan import Plan
from .tape import Kind, Slot, Step, as_list, substitute, substitute_named

Evaluate = Callable[[Step, "list[Any]", "dict[str, Any]"], Any]


def replay_values(plan: Plan, evaluate: Evaluate) -> list[torch.Tensor]:
    values: dict[Slot | None, Any] = {}
    for step, finished in zip(plan.steps, plan.last_uses):
        if step.kind is Kind.LEAF:
            values[step.results[0]] = plan.value_of_leaf(step)
        elif step.kind is not Kind.ESCAPE:
            args = substitute(step.args, Slot, values.__getitem__)
            kwargs = substitute_named(step.kwargs, Slot, values.__getitem__)
            values.update(zip(step.results, as_list(evaluate(step, args, kwargs))))
        for slot in finished:
            del values[slot]
    return [values[slot] for slot in plan.wanted]
