"""Finds the tensors in nested arguments and results, and names them."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch


def members_of(value: Any) -> list[tuple[Any, Any]]:
    """The keys and items of a container. Anything else has none."""
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, (tuple, list)):
        return list(enumerate(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return []


def tensors_in(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, torch.Tensor):
        yield name, value
    for key, member in members_of(value):
        yield from tensors_in(member, f"{name}_{key}")


def with_tensors(value: Any, replace: Callable[[Any], Any]) -> Any:
    """A copy in which each tensor is replaced. What holds no tensor is kept as it is."""
    if isinstance(value, torch.Tensor):
        return replace(value)
    if not any(tensors_in(value, "")):
        return value
    members = {key: with_tensors(member, replace) for key, member in members_of(value)}
    if isinstance(value, Mapping):
        return members
    if hasattr(value, "_fields"):
        return type(value)(*members.values())
    if isinstance(value, (tuple, list)):
        return type(value)(members.values())
    twin = copy.copy(value)
    for key, member in members.items():
        object.__setattr__(twin, key, member)
    return twin


def as_word(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", text)


def outputs_in(answer: Any) -> dict[str, Any]:
    """By name. A lone tensor and the first of a tuple are both `out`, so that a kernel may return
    more than its reference does."""
    found = tensors_in([answer] if isinstance(answer, torch.Tensor) else answer, "out")
    return {"out" if name == "out_0" else as_word(name): tensor for name, tensor in found}


def _positional_names(function: Callable[..., Any]) -> list[str]:
    callee = function.forward if isinstance(function, torch.nn.Module) else function
    try:
        parameters = inspect.signature(callee).parameters.values()
    except (TypeError, ValueError):  # PyTorch's own functions have no signature
        return []
    return [one.name for one in parameters if one.kind <= one.POSITIONAL_OR_KEYWORD]


def named_arguments(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[tuple[str, Any]]:
    names = _positional_names(function)
    names += [f"arg{position}" for position in range(len(names), len(args))]
    return [*((names[position], arg) for position, arg in enumerate(args)), *kwargs.items()]


def inputs_in(arguments: Sequence[tuple[str, Any]], taken: Sequence[str] = ()) -> dict[str, Any]:
    """Each distinct tensor, under a name that differs from all others in more than its case."""
    inputs: dict[str, Any] = {}
    used = {name.lower() for name in taken}
    for argument, value in arguments:
        for path, tensor in tensors_in(value, argument):
            if any(tensor is known for known in inputs.values()):
                continue
            name = as_word(path)
            while name.lower() in used:
                name += "_"
            used.add(name.lower())
            inputs[name] = tensor
    return inputs
