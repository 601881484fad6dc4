"""The steps of a tape that some results need, and what can be told from their graph alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import torch

from .rounding import is_continuous, is_fp8, is_narrow
from .rules import ESTIMATE, PRODUCTS, SCANS, SUMS, Role, rule_for
from .tape import Kind, Slot, Step, Tape, aten_names, last_uses

_SOFTMAXES = aten_names("_softmax _safe_softmax")
_COPIES = aten_names("_to_copy clone cat stack")
_LOOP_LENGTH = 3  # a line that adds so many times is a sum or a scan, written as a loop


def _role_of(step: Step) -> Role | None:
    if step.kind is not Kind.COMPUTE:
        return Role.MOVES
    rule = rule_for(step)
    return None if rule is ESTIMATE else rule.role


def _made_roots(step: Step) -> set[Slot]:
    return {step.reads[0].root} if step.kind is Kind.WRITE else {s.root for s in step.results if s}


class Plan:
    def __init__(self, tape: Tape, wanted: Sequence[Slot], output_count: int) -> None:
        """The first `output_count` of the wanted slots are what the forward leaves in memory."""
        self.wanted = wanted
        self.written = tape.written
        self.steps = tape.needed_for(wanted)
        self._tape = tape
        self._outputs = wanted[:output_count]

    def only(self, index: int) -> Plan:
        return Plan(self._tape, [self.wanted[index]], 0)

    def is_quantised(self, index: int) -> bool:
        """Whether a result has really been rounded to fp8, so that its errors are jumps."""
        return is_fp8(self.wanted[index].dtype) and any(
            step.name == "tolsweep.quantise" and step.args[1] == self.wanted[index].dtype
            for step in self.steps
        )

    def value_of_leaf(self, step: Step) -> torch.Tensor:
        value = step.args[0].value
        return value.clone() if step.results[0] in self.written else value

    @cached_property
    def last_uses(self) -> list[list[Slot]]:
        return last_uses(self.steps, self.wanted)

    @cached_property
    def makes_integers(self) -> bool:
        return any(not is_continuous(s.dtype) for step in self.steps for s in step.results if s)

    @cached_property
    def is_narrow(self) -> bool:
        return any(is_narrow(slot.dtype) for step in self.steps for slot in step.results if slot)

    @cached_property
    def stored(self) -> dict[Slot, torch.dtype]:
        """The narrow outputs, which a kernel may read back as it stored them."""
        outputs = [s for i, s in enumerate(self._outputs) if not self.is_quantised(i)]
        return {slot.root: slot.dtype for slot in outputs if is_narrow(slot.dtype)}

    @cached_property
    def saved(self) -> dict[Slot, torch.dtype]:
        """Those, and what was cast or copied into them. A backward may read the outputs instead."""
        saved = dict(self.stored)
        for step in reversed(self.steps):
            if step.kind is Kind.WRITE or step.name in _COPIES:
                for root in _made_roots(step) & saved.keys():
                    floats = [s for s in step.reads if s.dtype.is_floating_point]
                    saved.update({slot.root: saved[root] for slot in floats})
        return saved

    @cached_property
    def probabilities(self) -> set[Slot]:
        """Softmaxes that come before a product. A backward may reuse that product's operand."""
        forward = [step for step in self.steps if not step.is_backward]
        last = max((i for i, step in enumerate(forward) if step.name in PRODUCTS), default=0)
        return {root for s in forward[:last] if s.name in _SOFTMAXES for root in _made_roots(s)}

    @cached_property
    def regrouped(self) -> set[Step]:
        """The products of a backward that are summed again before any other product (T9)."""
        summed: set[Slot] = set()
        products = set()
        for step in reversed(self.steps):
            if not step.is_backward:
                continue
            is_summed = not summed.isdisjoint(_made_roots(step))
            if step.name in PRODUCTS and is_summed:
                products.add(step)
            elif step.name in SUMS or is_summed:
                summed.update(slot.root for slot in step.reads)
        return products

    @cached_property
    def has_scans(self) -> bool:
        """Whether it has a scan or a convolution, or a loop that may be one."""
        if any(step.name in SCANS or "convolution" in step.name for step in self.steps):
            return True
        adds = [s for s in self.steps if s.name == "aten.add" and not (s.parent or s.is_backward)]
        return any(count >= _LOOP_LENGTH for count in Counter(s.line for s in adds).values())

    @cached_property
    def has_fast_algorithms(self) -> bool:
        """Whether a kernel could use a method that is accurate only in norm (T17)."""
        return self.has_scans or any(step.name in PRODUCTS for step in self.steps)

    @cached_property
    def complements(self) -> dict[float, float]:
        """Each constant c under 1/2 for which 1 - c is a constant too, by that 1 - c (T16)."""
        constants = {
            value
            for step in self.steps
            if step.name in ("aten.mul", "aten.add", "aten.sub")
            for value in (*step.args, *step.kwargs.values())
            if isinstance(value, float) and 0 < value < 1
        }
        return {c: 1 - c for c in constants if c > 0.5 and _has_near(constants, 1 - c)}

    @cached_property
    def estimated(self) -> list[str]:
        """A float that Python reads loses its radius, unless it is a count or an input's value."""
        computed: set[Slot] = set()
        found = []
        for step in self.steps:
            role = _role_of(step)
            reads_computed = any(slot.root in computed for slot in step.reads)
            has_floats = any(s and is_continuous(s.dtype) for s in (*step.reads, *step.results))
            if has_floats and (role is None or (step.name == "item" and reads_computed)):
                found.append(step.describe())
            if reads_computed or (role is not Role.MOVES and step.reads):
                computed.update(_made_roots(step))
        return list(dict.fromkeys(found))


def _has_near(constants: set[float], wanted: float) -> bool:
    return any(abs(constant - wanted) < 1e-15 for constant in constants)
