"""Runs a kernel backward, and names all that it made."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ..worker.errors import Refused, Unsupported
from .arguments import Computed, decode, restore, tensor_specs
from .structure import outputs_in

GRADIENT, UPDATED = "grad_", "new_"  # before an input's name


def check_shapes(outputs: Mapping[str, Any], shapes: Mapping[str, Sequence[int]]) -> None:
    for name, shape in shapes.items():
        if name not in outputs:
            given = ", ".join(outputs) or "no tensor"
            raise Refused(f"the reference returns {name}, but the kernel returned {given}")
        if tuple(outputs[name].shape) != tuple(shape):
            raise Refused(
                f"the kernel's {name} has shape {list(outputs[name].shape)}, and the reference's "
                f"{list(shape)}"
            )


def gradients_of(
    outputs: Mapping[str, Any], upstream: Mapping[str, Any], leaves: Mapping[str, Any]
) -> dict[str, Any]:
    """A gradient that the kernel does not give is zero, as it is to an optimiser."""
    names = [name for name in upstream if outputs[name].requires_grad]
    found: Sequence[Any] = [None] * len(leaves)
    if names and leaves:
        found = torch.autograd.grad(
            [outputs[name] for name in names],
            list(leaves.values()),
            [upstream[name].to(outputs[name], copy=True) for name in names],
            allow_unused=True,
        )
    return {
        GRADIENT + name: torch.zeros_like(leaf) if found[position] is None else found[position]
        for position, (name, leaf) in enumerate(leaves.items())
    }


def split_upstream(flat: Any, shapes: Mapping[str, Sequence[int]]) -> dict[str, Any]:
    """One operand holds the upstream gradients of all outputs, one after another."""
    sizes = [torch.Size(shape).numel() for shape in shapes.values()]
    parts = iter(flat.split(sizes))
    return {name: next(parts).view(tuple(shape)) for name, shape in shapes.items()}


def run_case(
    kernel: Callable[..., Any],
    operands: Mapping[str, Any],
    due: Mapping[str, Sequence[int]],
    params: Mapping[str, Any],
) -> dict[str, Any]:
    """`operands` are a case's, with its `arguments` as text. `due` has the shape of each of its
    reference's results."""
    shapes = {name: shape for name, shape in due.items() if name.startswith("out")}
    encoded = json.loads(operands["arguments"])
    specs = tensor_specs(encoded)
    tensors = {name: restore(operands[name], *spec) for name, spec in specs.items()}
    leaves = {name: tensor for name, tensor in tensors.items() if tensor.requires_grad}
    tensors |= {name: Computed.apply(leaves[name]) for name in specs if "computed" in specs[name]}
    args, kwargs = decode(encoded, tensors, next((one.device for one in tensors.values()), "cpu"))
    answer = kernel(*args, **kwargs, **params)
    if answer is NotImplemented:
        raise Unsupported("the function returned NotImplemented")
    outputs = outputs_in(answer)
    check_shapes(outputs, shapes)
    # The backward pass may overwrite what the forward pass returned or was given.
    keep = torch.clone if operands.get("upstream") is not None else torch.detach
    made = outputs | {UPDATED + name: tensor for name, tensor in tensors.items()}
    results = {name: keep(made[name].detach()) for name in due if name in made}
    if operands.get("upstream") is not None:
        results |= gradients_of(outputs, split_upstream(operands["upstream"], shapes), leaves)
    return results
