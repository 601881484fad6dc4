"""The changes to one step of a reference that kernels commonly make by mistake."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .plan import Plan
from .rounding import Rounding, is_narrow
from .rules import PRODUCTS, Role, rule_for
from .tape import Kind, Slot, Step, aten_names, substitute
from .values import Evaluate

_BLOCKS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096)
_MOST_TRIED_ALONE = 8
_TF32_BITS = 11
_ADDS = aten_names("add sub")
_SCALINGS = aten_names("mul div")
_REDUCTIONS = aten_names("sum mean")
_MATRIX_PRODUCTS = aten_names("mm bmm")
_NORMALISERS = aten_names("_softmax _safe_softmax _log_softmax logsumexp")


class Change(NamedTuple):
    steps: frozenset[Step]
    evaluate: Evaluate
    description: str  # follows "the reference with"
    is_rounding: bool


Edit = tuple[str, Evaluate]  # a description with {} for the step, and what the step does instead


def changes_of(plan: Plan, rounding: Rounding) -> Iterator[Change]:
    """The likeliest kinds come first, since the search may run out of time."""
    groups = _grouped(plan)
    for edits_of in (_omissions, partial(_roundings, rounding), _tails):
        for steps in groups:
            for text, evaluate in edits_of(steps[0]):
                description = text.format(_named(steps[0]))
                yield Change(frozenset(steps), evaluate, description, isinstance(edits_of, partial))


def _grouped(plan: Plan) -> list[list[Step]]:
    """Each float step alone, and with those that run the same op on the same line, as a loop's do.
    A loop's line may run an op twice, so every other one of them is a group too."""
    by_line: dict[Any, list[Step]] = defaultdict(list)
    for step in plan.steps:
        is_float = step.results and step.results[0] and step.results[0].dtype.is_floating_point
        if step.kind is Kind.COMPUTE and is_float and step.reads:
            by_line[step.line, step.name, step.parent, step.is_backward].append(step)
    groups = []
    for steps in by_line.values():
        if len(steps) <= _MOST_TRIED_ALONE:
            groups += [[step] for step in steps]
        if len(steps) > 1:
            groups.append(steps)
        if len(steps) > 3:
            groups += [steps[0::2], steps[1::2]]
    return groups


def _named(step: Step) -> str:
    name = step.name.removeprefix("aten.").lstrip("_")
    within = f" in {step.parent.removeprefix('aten.').lstrip('_')}" if step.parent else ""
    return f"the {name}{within} at {'the backward of ' if step.is_backward else ''}{step.line}"


def _like(step: Step, args: list[Any], kwargs: dict[str, Any], value: Any) -> Tensor:
    """A value in the shape and the layout of the step's own result, which later views rely on."""
    result = step.op(*args, **kwargs)
    return result.copy_(value) if isinstance(value, Tensor) else result.fill_(value)


def _with_operand(position: int, change: Callable[[Any], Any]) -> Evaluate:
    def evaluate(step: Step, args: list[Any], kwargs: dict[str, Any]) -> Any:
        changed = [change(arg) if i == position else arg for i, arg in enumerate(args)]
        return _like(step, args, kwargs, step.op(*changed, **kwargs))

    return evaluate


def _filled(value: float) -> Callable[[Any], Any]:
    return lambda x: torch.full_like(x, value) if isinstance(x, Tensor) else value


def _operand_name(step: Step, position: int, noun: str) -> str:
    operand = step.args[position]
    if isinstance(operand, Slot):
        return f"the {('first', 'second')[position]} {noun}"
    return f"the {noun} {operand:g}"


def _omissions(step: Step) -> Iterator[Edit]:
    if step.name in _ADDS:
        for position in (1, 0):
            term = _operand_name(step, position, "term")
            yield f"{term} of {{}} left out", _with_operand(position, _filled(0))
            yield f"the sign of {term} of {{}} changed", _with_operand(position, lambda x: -x)
    elif step.name in _SCALINGS:
        for position in (1, 0) if step.name == "aten.mul" else (1,):
            factor = _operand_name(
                step, position, "factor" if step.name == "aten.mul" else "divisor"
            )
            yield f"{factor} of {{}} left out", _with_operand(position, _filled(1))
            yield f"{factor} of {{}} applied twice", _with_operand(position, lambda x: x * x)
    elif step.name == "aten.mean":
        yield "{} dividing by n - 1", partial(_rescaled_mean, lambda n: n / max(n - 1, 1))
        yield "{} left as a sum", partial(_rescaled_mean, lambda n: n)
    elif step.name == "aten.where":
        for side, truth in (("first", 1), ("second", 0)):
            yield f"{{}} always taking its {side} value", _with_operand(0, _filled(truth))
    elif step.name not in PRODUCTS and step.name != "aten._to_copy" and len(step.reads) == 1:
        yield "{} left out", lambda step, args, kwargs: _like(step, args, kwargs, args[0])


def _rescaled_mean(
    factor: Callable[[int], float], step: Step, args: list[Any], kwargs: dict[str, Any]
) -> Tensor:
    mean = step.op(*args, **kwargs)
    return mean.mul_(factor(args[0].numel() // max(mean.numel(), 1)))


def _roundings(rounding: Rounding, step: Step) -> Iterator[Edit]:
    if step.name in PRODUCTS and not is_narrow(rounding.storage):
        yield "the operands of {} cut to tf32", partial(_in_tf32, torch.trunc)
        yield "the operands of {} rounded to tf32", partial(_in_tf32, torch.round)
    if rule_for(step).role is Role.ROUNDS and len(step.results) == 1:
        dtypes = [rounding.storage] if is_narrow(rounding.storage) else [torch.bfloat16, torch.half]
        for dtype in dtypes:
            name = str(dtype).removeprefix("torch.")
            yield f"the result of {{}} rounded to {name}", partial(_rounded, dtype)


def _rounded(dtype: torch.dtype, step: Step, args: list[Any], kwargs: dict[str, Any]) -> Tensor:
    result = step.op(*args, **kwargs)
    return result.copy_(result.to(dtype))


def _in_tf32(
    to_whole: Callable[[Tensor], Tensor], step: Step, args: list[Any], kwargs: dict[str, Any]
) -> Any:
    def cut(x: Tensor) -> Tensor:
        fraction, exponent = torch.frexp(x.float().double())
        return torch.ldexp(to_whole(fraction * 2**_TF32_BITS), exponent - _TF32_BITS)

    return step.op(*substitute(args, Tensor, cut), **kwargs)


def _summed_dim(step: Step) -> int:
    dims = step.args[1] if step.name not in _MATRIX_PRODUCTS and step.args[1:] else None
    return dims if isinstance(dims, int) else dims[-1] if dims else -1


def _tails(step: Step) -> Iterator[Edit]:
    """A kernel's loop may miss its last term, or its last block, whether that is whole or not."""
    if step.name in _REDUCTIONS | _MATRIX_PRODUCTS | _NORMALISERS and step.args[0].shape:
        n = step.args[0].shape[_summed_dim(step)]
        for count in sorted({n % block or block for block in _BLOCKS if block < n}):
            terms = "term" if count == 1 else f"{count} terms"
            yield f"the last {terms} of the {n} in {{}} left out", partial(_without_tail, count)


def _without_tail(count: int, step: Step, args: list[Any], kwargs: dict[str, Any]) -> Tensor:
    x, dim = args[0].clone(), _summed_dim(step)
    tail = x.narrow(dim, x.shape[dim] - count, count)
    tail.fill_(-torch.inf if step.name in _NORMALISERS else 0)
    if "softmax" not in step.name:
        return step.op(x, *args[1:], **kwargs)
    logs = args[0] - x.logsumexp(dim, keepdim=True)
    return _like(step, args, kwargs, logs if "log" in step.name else logs.exp())
