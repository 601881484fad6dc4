"""The record of one run of a reference. It holds no intermediate values: each replay works them out
again and frees them as it goes, so its memory is that of the values that are alive at once."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from .source import Line


class Slot:
    """Names one tensor of the run. Views of the same memory have the same root."""

    __slots__ = ("_base", "dtype", "shape")

    def __init__(self, shape: torch.Size, dtype: torch.dtype, base: Slot | None = None) -> None:
        self.shape = shape
        self.dtype = dtype  # the nominal one, which the tensor would really have
        self._base = base

    @property
    def root(self) -> Slot:
        return self._base or self


class Kind(enum.Enum):
    LEAF = enum.auto()  # brings in a Leaf, its one argument
    VIEW = enum.auto()
    WRITE = enum.auto()  # copies its second argument into its first
    COMPUTE = enum.auto()
    ESCAPE = enum.auto()  # hands its argument's values to Python


@dataclass(eq=False)
class Leaf:
    value: torch.Tensor
    is_literal: bool = False  # Python's numbers, which torch.tensor has already rounded
    origin: tuple[Tape, Slot] | None = None  # where an earlier run computed it, and cached it

    def extent(self) -> tuple[float, float]:
        """The least and the largest magnitude, which are NaN if an element is."""
        least, largest = self.value.abs().aminmax()
        return float(least), float(largest)


@dataclass(eq=False)
class Step:
    kind: Kind
    name: str
    op: Callable[..., Any]
    args: Sequence[Any]
    kwargs: dict[str, Any]
    reads: list[Slot]
    results: list[Slot | None]
    dtype: torch.dtype  # the nominal dtype of its arithmetic
    line: Line
    is_backward: bool = False
    parent: str | None = None  # the op that it is a part of, if that was decomposed

    def describe(self) -> str:
        where = "the backward of " if self.is_backward else ""
        return f"{self.parent or self.name} at {where}{self.line}"


@dataclass(eq=False)
class Tape:
    steps: list[Step] = field(default_factory=list)
    written: set[Slot] = field(default_factory=set)  # the roots that change in place

    def needed_for(self, wanted: Iterable[Slot]) -> list[Step]:
        """Python may branch on a value that escapes or on a shape, so those steps always count."""
        slots = set(wanted)
        roots = {slot.root for slot in slots}
        needed = []
        for step in reversed(self.steps):
            if step.kind is Kind.WRITE:
                is_needed = step.reads[0].root in roots
            else:
                is_needed = step.kind is Kind.ESCAPE or not slots.isdisjoint(step.results)
            if is_needed or step.name in SHAPED_BY_VALUES:
                needed.append(step)
                slots.update(step.reads)
                roots.update(slot.root for slot in step.reads)
        return needed[::-1]


def aten_names(names: str) -> frozenset[str]:
    return frozenset(f"aten.{name}" for name in names.split())


SHAPED_BY_VALUES = aten_names("nonzero masked_select _unique2 unique_consecutive unique_dim")


def last_uses(steps: Sequence[Step], kept: Iterable[Slot]) -> list[list[Slot]]:
    """For each step, the slots that no later step needs."""
    seen: set[Slot | None] = {None, *kept}
    uses = []
    for step in reversed(steps):
        last = {slot for slot in (*step.reads, *step.results) if slot and slot not in seen}
        seen.update(last)
        uses.append(list(last))
    return uses[::-1]


def substitute(values: Iterable[Any], kind: type, change: Callable[[Any], Any]) -> list[Any]:
    """Changes each argument of one type. An op's arguments nest no deeper than one list."""
    return [
        change(value)
        if isinstance(value, kind)
        else [change(item) if isinstance(item, kind) else item for item in value]
        if isinstance(value, (list, tuple))
        else value
        for value in values
    ]


def substitute_named(
    values: dict[str, Any], kind: type, change: Callable[[Any], Any]
) -> dict[str, Any]:
    return dict(zip(values, substitute(values.values(), kind, change))) if values else values


def as_list(result: Any) -> list[Any]:
    return list(result) if isinstance(result, (list, tuple)) else [result]
