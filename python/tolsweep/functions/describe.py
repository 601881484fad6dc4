"""Works out the op that a suite's functions stand for, from a few cases.

The answer is a declaration, as cases/config/made_op.c reads it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import torch

from ..worker.errors import Refused, Unsupported
from ..worker.loading import find_callable
from .arguments import carrier_of
from .made import make_operands, solve_operands

_INTEGERS = {torch.int64: "i64", torch.int32: "i32", torch.int8: "i8", torch.uint8: "u8"}
_ENOUGH_CASES = 3
_ENOUGH_FOR_A_SIGN = 24  # elements; so many normals agree once in eight million times
_MOST_FACTORS = 3

Sighting = tuple[Mapping[str, int], Any]  # a case's dims, and one of its tensors


def _axis(sightings: Sequence[Sighting], axis: int) -> str | None:
    """The product of dims that comes nearest to the axis's lengths; or None for a fixed length."""
    names = list(sightings[0][0])

    def misfit(factors: tuple[str, ...]) -> float:
        return sum(
            abs(math.log((1 + math.prod(dims[name] for name in factors)) / (1 + one.shape[axis])))
            for dims, one in sightings
        )

    products = [one for size in range(_MOST_FACTORS) for one in combinations(names, size + 1)]
    best = min(products, key=misfit, default=())
    is_fixed = len({one.shape[axis] for _, one in sightings}) == 1
    return None if not best or (is_fixed and misfit(best) > 0) else " * ".join(best)


def _sign(tensors: Sequence[Any]) -> dict[str, str]:
    """A gate or a variance has one sign, and a search keeps to it."""
    values = torch.cat([tensor.float().reshape(-1).cpu() for tensor in tensors])
    if int(values.count_nonzero()) < _ENOUGH_FOR_A_SIGN:
        return {}
    if bool((values >= 0).all()):
        return {"sign": "positive"}
    return {"sign": "negative"} if bool((values <= 0).all()) else {}


def _operand(sightings: Sequence[Sighting], is_input: bool) -> dict[str, Any]:
    first = sightings[0][1]
    alike = [(dims, one) for dims, one in sightings if one.dim() == first.dim()]
    axes = (_axis(alike, axis) for axis in range(first.dim()))
    operand: dict[str, Any] = {"shape": [axis for axis in axes if axis]}
    if not first.is_floating_point():
        return operand | {"dtype": _INTEGERS[carrier_of(first.dtype)]}
    return operand | (_sign([one for _, one in sightings]) if is_input else {})


def _are_same(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    def bits(tensor: Any) -> Any:
        return tensor.reshape(-1).contiguous().cpu().view(torch.uint8)

    return first.keys() == second.keys() and all(
        torch.equal(bits(first[name]), bits(second[name])) for name in first
    )


def _check_seeding(make: Callable[..., Mapping[str, Any]], cases: Sequence[Any]) -> None:
    """A tolerance's promise needs cases that differ, and a replay needs one that repeats."""
    if not _are_same(make(cases[0]), make(cases[0])):
        raise Refused(
            "make_inputs gave other values when it was called again with the same seed. Draw from "
            "the global generators of torch, numpy or random, or take a parameter `seed`; and "
            "fill what torch.empty gives"
        )
    if all(_are_same(make(case), make({**case, "seed": int(case["seed"]) ^ 1})) for case in cases):
        raise Refused(
            "make_inputs gives the same values whatever the seed. Draw them at random, and set no "
            "seed in it: tolsweep has done so"
        )


def describe_suite(request: Mapping[str, Any]) -> dict[str, Any]:
    reference = find_callable(request["reference"])
    make_inputs = find_callable(request["make_inputs"])
    inputs: dict[str, list[Sighting]] = defaultdict(list)
    outputs: dict[str, list[Sighting]] = defaultdict(list)
    taken: list[Any] = []
    refusal = None
    for case in request["cases"]:
        try:
            operands = make_operands(make_inputs, reference, case, "cpu")
            solved = solve_operands(reference, operands, case, "cpu")
        except Unsupported as reason:
            refusal = reason
            continue
        for name in list(operands)[:-1]:
            inputs[name].append((case["dims"], operands[name]))
        for name, value in solved.values.items():
            outputs[name].append((case["dims"], value.to("meta")))
        taken.append(case)
        if len(taken) >= _ENOUGH_CASES:
            break
    if not taken:
        raise Refused(f"every case that was tried was declined: {refusal}")
    _check_seeding(lambda case: make_operands(make_inputs, reference, case, "cpu"), taken)
    return {
        "inputs": {name: _operand(seen, True) for name, seen in inputs.items()},
        "outputs": {name: _operand(seen, False) for name, seen in outputs.items()},
    }
