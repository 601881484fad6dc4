"""One case of a suite that has `make_inputs`."""

from __future__ import annotations

import inspect
import json
import random
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import torch

from ..worker.errors import Refused, Unsupported, describe
from .arguments import carrier_of, decode, encode, restore, tensor_specs
from .gradients import split_upstream
from .solved import Solved, normal_upstream
from .structure import inputs_in, named_arguments

_OFFERED_IF_NAMED = ("dtype", "device", "seed")
_UPSTREAM_STREAM = 0x5DEECE66D  # so that an upstream gradient never repeats an input


@cache
def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def _seed_generators(seed: int) -> None:
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed([seed >> 32, seed & 0xFFFFFFFF])
    torch.default_generator.manual_seed(_folded(seed))
    if torch.cuda.is_available():
        torch.cuda.manual_seed_all(seed)


def _folded(seed: int) -> int:
    """PyTorch's CPU generator reads only the low 32 bits."""
    return (seed ^ seed >> 32) & 0xFFFFFFFF


def _call_maker(make_inputs: Callable[..., Any], case: Mapping[str, Any], device: str) -> Any:
    seed = int(case["seed"])
    offered = {"dtype": getattr(torch, case["dtype"]), "device": device, "seed": _folded(seed)}
    parameters = _parameters(make_inputs)
    keywords = {name: offered[name] for name in _OFFERED_IF_NAMED if name in parameters}
    if any(one.kind == one.VAR_KEYWORD for one in parameters.values()):
        keywords["dtype"] = offered["dtype"]
    _seed_generators(seed)
    try:
        return make_inputs(**case["dims"], **keywords)
    except Unsupported:
        raise
    except Exception as error:
        dims = " ".join(f"{dim}={size}" for dim, size in case["dims"].items())
        raise Refused(f"make_inputs failed at {dims}: {describe(error)}") from None


def make_operands(
    make_inputs: Callable[..., Any],
    reference: Callable[..., Any],
    case: Mapping[str, Any],
    device: str,
) -> dict[str, Any]:
    """The tensors by name, with their strides, and then the `arguments` that they stand in."""
    made = _call_maker(make_inputs, case, device)
    if made is NotImplemented:
        raise Unsupported("make_inputs returned NotImplemented")
    args: Sequence[Any] = made if isinstance(made, (tuple, list)) else [made]
    args, kwargs = ((), made) if isinstance(made, Mapping) else (args, {})
    inputs = inputs_in(named_arguments(reference, args, kwargs), case["taken"])
    text = json.dumps([encode(list(args), inputs), encode(kwargs, inputs)])
    operands = {name: one.detach().to(carrier_of(one.dtype)) for name, one in inputs.items()}
    return operands | {"arguments": torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)}


def solve_operands(
    reference: Callable[..., Any], operands: Mapping[str, Any], case: Mapping[str, Any], device: str
) -> Solved:
    """The upstream gradients are drawn from the case's seed, unless they are among the operands."""
    encoded = json.loads(bytes(operands["arguments"].tolist()))
    specs = tensor_specs(encoded)
    inputs = {name: restore(operands[name].to(device), *spec) for name, spec in specs.items()}

    def call(tensors: dict[str, Any]) -> Any:
        tensors |= {name: tensors[name].clone() for name in specs if "computed" in specs[name]}
        args, kwargs = decode(encoded, tensors, device)
        return reference(*args, **kwargs)

    def given_upstream(shapes: Mapping[str, Any], name: str) -> Any:
        return split_upstream(operands["upstream"], shapes)[name].to(device)

    if "upstream" in operands:
        return Solved(call, inputs, given_upstream)
    seed = _folded(int(case["seed"])) ^ _UPSTREAM_STREAM
    return Solved(call, inputs, normal_upstream(seed, getattr(torch, case["dtype"]), device))


def joined_upstream(solved: Solved, storage: Any) -> Any:
    """An output that has no gradient gets zeros."""
    parts = [
        solved.upstream[name].cpu()
        if name in solved.upstream
        else torch.zeros(shape, dtype=storage)
        for name, shape in solved.shapes.items()
    ]
    return torch.cat([part.reshape(-1) for part in parts])


def due_dtype(nominal: Any, storage: Any) -> Any:
    """What a kernel may return, besides the storage dtype. References often stay in f32."""
    if not nominal.is_floating_point or nominal.itemsize < storage.itemsize:
        return carrier_of(nominal)
    return torch.float64 if storage == torch.float64 else torch.float32
