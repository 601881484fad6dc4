"""Traces the reference of an op that a config declares. It is called as a kernel is."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch

from ..worker.errors import Refused
from .solved import Solved

_READERS: dict[str, Callable[[str], Any]] = {
    "real": float,
    "whole": int,
    "choice": lambda word: {"true": True, "false": False}.get(word, word),
}


def _inputs(operands: Mapping[str, Any], codes: list[str]) -> dict[str, Any]:
    """Such a reference gets all of its numbers in one dtype. Its casts to that dtype tell where a
    kernel may round, so it is the operands' own if they agree on one that has arithmetic."""
    dtypes = {tensor.dtype for name, tensor in operands.items() if name not in codes}
    is_usable = len(dtypes) == 1 and dtypes <= {torch.float16, torch.bfloat16, torch.float32}
    is_wide = bool(dtypes & {torch.float64, torch.int64, torch.int32})
    dtype = dtypes.pop() if is_usable else torch.float64 if is_wide else torch.float32
    return {name: one if name in codes else one.to(dtype) for name, one in operands.items()}


def solve_declared(
    reference: Callable[..., Any], operands: Mapping[str, Any], declared: Mapping[str, Any]
) -> Solved:
    """Whatever is amiss is refused in few words: the judge then runs the reference plainly."""
    parameters = inspect.signature(reference).parameters
    takes_all = any(one.kind == one.VAR_KEYWORD for one in parameters.values())
    options = {}
    for name, (kind, text, is_default) in declared["options"].items():
        if takes_all or name in parameters:
            options[name] = _READERS[kind](text)
        elif not is_default:
            raise Refused(f"it lacks {name}")
    due = {form["name"]: tuple(form["shape"]) for form in declared["outputs"]}

    def call(tensors: dict[str, Any]) -> dict[str, Any]:
        answer = reference(**tensors, **options)
        if isinstance(answer, Mapping):
            return {name: answer[name] for name in due}
        values = answer if isinstance(answer, (tuple, list)) else [answer]
        return {name: values[position] for position, name in enumerate(due)}

    solved = Solved(call, _inputs(operands, declared["codes"]), None, naming=dict)
    are_integers = {form["name"]: "int" in form["dtype"] for form in declared["outputs"]}
    if solved.shapes != due or solved.updated or solved.estimated:
        raise Refused("it gives other shapes, changes an input, or has a step with no rule")
    if any(solved.dtypes[name].is_floating_point == are_integers[name] for name in due):
        raise Refused("it gives another kind of dtype")
    return solved
