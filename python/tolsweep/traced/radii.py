"""Replays a plan on balls, to give each wanted element one radius: its W, or its variance."""

from __future__ import annotations

import cmath
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..worker.torch_variants import without_cudnn
from .balls import Ball, Facts, Memory, coarser
from .meter import Meter, Tier, peak_of, plus, unbounded_where
from .plan import Plan
from .rounding import format_of, is_continuous, is_narrow
from .rules import RULES, UNINITIALISED, Role, rule_for
from .spoiling import Spoiling
from .tape import Kind, Leaf, Slot, Step, as_list, aten_names, substitute, substitute_named

# Other ops give finite results for finite operands, unless they overflow fp64 itself.
_HAS_POLES = aten_names("div reciprocal log log2 log1p rsqrt sqrt pow")


class Radii(NamedTuple):
    radii: list[Tensor | None]
    tipped_at: Step | None  # where rounding could have changed the run's course
    may_spoil: bool  # whether a kernel may give a NaN where the reference is finite
    unbounded_at: Step | None  # the first step that lost a finite element's bound
    overflowed: bool
    loosest: Step | None  # the first step whose largest radius passed its largest value


def replay_radii(plan: Plan, tier: Tier) -> Radii:
    with torch.no_grad(), without_cudnn():
        return _Replay(plan, tier).run()


def _is_finite(x: Tensor) -> bool:
    return not is_continuous(x.dtype) or cmath.isfinite(x.sum().item()) or bool(x.isfinite().all())


def _has_pole(step: Step) -> bool:
    by_number = step.name in ("aten.div", "aten.pow") and not isinstance(step.args[1], Slot)
    return step.name in _HAS_POLES and not (by_number and step.args[1].real > 0)


class _Replay:
    def __init__(self, plan: Plan, tier: Tier) -> None:
        self._plan = plan
        self._tier = tier
        self._meter = Meter(tier, plan.complements)
        self._live: dict[Slot | None, tuple[Tensor, Memory]] = {}
        self._unbounded_at: Step | None = None
        self._loosest: Step | None = None
        self._overflowed = False
        self._spoiling = Spoiling(plan.has_scans)

    def run(self) -> Radii:
        handlers = {
            Kind.LEAF: self._leaf,
            Kind.VIEW: self._view,
            Kind.WRITE: self._write,
            Kind.COMPUTE: self._compute,
            Kind.ESCAPE: self._escape,
        }
        for step, finished in zip(self._plan.steps, self._plan.last_uses):
            handlers[step.kind](step)
            for slot in finished:
                del self._live[slot]
        radii = [self._final_radius(slot) for slot in self._plan.wanted]
        tipped_at = self._meter.tipped_at
        may_spoil = self._spoiling.is_hidden or self._meter.may_overflow or bool(self._unbounded_at)
        return Radii(
            radii, tipped_at, may_spoil, self._unbounded_at, self._overflowed, self._loosest
        )

    def _final_radius(self, slot: Slot) -> Tensor | None:
        """The verdict allows for an output's own rounding."""
        x = self._held(slot)
        return (x if x.facts.pending == slot.dtype else self._read(slot, False)).radius

    def _held(self, slot: Slot) -> Ball:
        value, memory = self._live[slot]
        return Ball(value, memory.radius_of(value), memory.facts, slot.dtype)

    def _read(self, slot: Slot, may_be_stored: bool = True) -> Ball:
        """A ball as arithmetic sees it, with the rounding that it is permitted."""
        x = self._held(slot)
        m, dtype = self._meter, x.facts.pending
        if m.is_worst and m.step.is_backward and slot.root in self._plan.probabilities:
            x = m.underflowed(x)
        if may_be_stored and x.radius is not None:
            outputs = self._plan.saved if self._meter.step.is_backward else self._plan.stored
            dtype = coarser(dtype, outputs.get(slot.root))
        if dtype is None:
            return x
        rounded = self._meter.narrowed(x, dtype)
        facts = x.facts.copy()
        facts.pending, facts.is_whole = None, facts.is_whole and rounded.radius is x.radius
        facts.floor = facts.floor if facts.floor <= 0 else _lowered(facts.floor, dtype)
        return Ball(x.value, rounded.radius, facts, x.dtype, dtype)

    def _keep(self, slot: Slot, y: Ball, radius: Tensor | None) -> None:
        if radius is not None and radius.shape != y.value.shape:
            radius = radius.expand(y.value.shape)
        if is_narrow(slot.dtype):
            self._meter.narrow_dtypes.add(slot.dtype)
        memory = Memory(y.value, radius, y.facts)
        self._live[slot] = y.value, memory

    def _leaf(self, step: Step) -> None:
        leaf, slot, m = step.args[0], step.results[0], self._meter
        assert slot
        x = Ball(self._plan.value_of_leaf(step), None, Facts(), slot.dtype)
        m.begin(step, x.value.device)
        x.facts.is_scaled_input = True
        x.facts.is_whole = not is_continuous(slot.dtype)
        self._keep(slot, x, self._leaf_radius(leaf, x) if x.value.numel() else None)

    def _leaf_radius(self, leaf: Leaf, x: Ball) -> Tensor | None:
        m = self._meter
        if x.dtype.is_complex:
            x.facts.is_finite = _is_finite(x.value)
        elif x.dtype.is_floating_point:
            least, peak = leaf.extent()
            x.facts.is_finite = math.isfinite(peak)
            x.facts.is_whole = peak in (0, 1) and bool((x.value.frac() == 0).all())
            if leaf.is_literal:
                unit = m.raised(max(format_of(x.dtype).u * m.narrows, m.u) + m.leak)
                rounded = x.finite.frac() != 0
                return m.size(x).mul_(unit).mul_(rounded) if rounded.any() else None
            if not least >= m.eta:
                # (B8) Hardware may flush an input that is subnormal in the accumulator.
                flushed = torch.where(x.finite.abs() < m.eta, x.finite, 0)
                if flushed.any():
                    return plus(m.size(flushed), self._radius_of_origin(leaf))
        return self._radius_of_origin(leaf)

    def _radius_of_origin(self, leaf: Leaf) -> Tensor | None:
        if leaf.origin is None:
            return None
        tape, slot = leaf.origin
        earlier = _Replay(Plan(tape, [slot], 0), self._tier)
        earlier.run()
        return earlier._read(slot).radius

    def _view(self, step: Step) -> None:
        value, memory = self._live[step.reads[0]]
        args = substitute(step.args, Slot, lambda slot: self._live[slot][0])
        for slot, view in zip(step.results, as_list(step.op(*args, **step.kwargs))):
            self._live[slot] = view, memory

    def _write(self, step: Step) -> None:
        view, memory = self._live[step.reads[0]]
        memory.write(view, self._held(step.reads[1]))

    def _escape(self, step: Step) -> None:
        """(T16) Python may branch on an integer, and may turn a float into any later constant."""
        m = self._meter
        m.begin(step, self._live[step.reads[0]][0].device)
        x = self._read(step.reads[0])
        if x.radius is None or not x.value.numel():
            return
        if not is_continuous(x.dtype) or x.facts.is_whole:
            m.tip()
            return
        radius = x.radius if m.is_worst else x.radius.sqrt()
        shares = torch.where(x.finite == 0, 0, radius / x.finite.abs())
        m.leak += peak_of(shares)

    def _compute(self, step: Step) -> None:
        m, rule = self._meter, rule_for(step)
        args = substitute(step.args, Slot, lambda slot: self._live[slot][0])
        kwargs = substitute_named(step.kwargs, Slot, lambda slot: self._live[slot][0])
        result = self._value_of(step, args, kwargs)
        values = as_list(result)
        m.begin(step, next(value.device for value in values if isinstance(value, Tensor)))
        m.is_regrouped = step.is_backward and step in self._plan.regrouped
        take = self._held if rule.role is Role.MOVES else self._read
        balls = {slot: take(slot) for slot in step.reads}
        is_tame = self._is_tame(step, balls)
        ys = [
            self._fresh(value, slot, is_tame) if slot else None
            for slot, value in zip(step.results, values)
        ]
        if m.is_worst:
            self._spoiling.watch(step, balls.values(), ys[0])
        radii = rule.radius(
            m,
            ys if isinstance(result, (list, tuple)) else ys[0],
            *substitute(step.args, Slot, balls.__getitem__),
            **substitute_named(step.kwargs, Slot, balls.__getitem__),
        )
        for slot, y, radius in zip(step.results, ys, as_list(radii)):
            if slot and y:
                self._keep(slot, y, self._settle(y, radius, rule.role))
                if radius is not None and self._touches_written(step):
                    self._live[slot][1].own_radius()

    def _touches_written(self, step: Step) -> bool:
        """A rule may return its operand's own radius, which a later write would change."""
        return any(slot.root in self._plan.written for slot in step.reads)

    def _value_of(self, step: Step, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if step.name == "aten._to_copy" and self._is_idle_cast(step, args[0], kwargs):
            return args[0]
        result = step.op(*args, **kwargs)
        return result.zero_() if step.name in UNINITIALISED else result

    def _is_idle_cast(self, step: Step, x: Tensor, options: dict[str, Any]) -> bool:
        """Most casts would only copy fp64 values that nothing changes afterwards."""
        return (
            x.dtype == options["dtype"]
            and x.is_contiguous()
            and not x.storage_offset()
            and options.get("device", x.device) in (None, x.device)
            and options.get("memory_format") in (None, torch.preserve_format)
            and step.results[0] not in self._plan.written
            and not self._touches_written(step)
        )

    def _is_tame(self, step: Step, balls: dict[Slot, Ball]) -> bool:
        """Whether the results can be taken as finite. If they are not, their sigma is NaN."""
        return (
            not (self._meter.is_worst or _has_pole(step) or step.name not in RULES)
            and all(x.facts.is_finite for x in balls.values())
            and all(math.isfinite(arg) for arg in step.args if isinstance(arg, float))
        )

    def _fresh(self, value: Tensor, slot: Slot, is_tame: bool) -> Ball:
        facts = Facts()
        facts.is_finite = is_tame or _is_finite(value)
        return Ball(value, None, facts, slot.dtype)

    def _settle(self, y: Ball, radius: Tensor | None, role: Role) -> Tensor | None:
        m = self._meter
        if not is_continuous(y.dtype):
            y.facts.is_whole = y.facts.is_scaled_input = True
            y.facts.pending = None
            return (
                None
                if radius is None or not radius.any()
                else radius.nan_to_num(math.inf, math.inf)
            )
        if role is Role.ROUNDS and m.rounds_steps:
            y.facts.pending = m.dtype_of_steps
        if radius is not None and not y.facts.is_finite:
            # An infinity or a NaN is either certain, with no error, or in doubt.
            radius = torch.where(y.value.isfinite() | ~radius.isfinite(), radius, 0)
            radius = radius.nan_to_num_(math.inf, math.inf)
        if radius is not None and m.is_worst and role is not Role.MOVES:
            return self._within_range(y, radius)
        return radius

    def _within_range(self, y: Ball, radius: Tensor) -> Tensor:
        """(B10) A value that overflows the accumulator has no bound."""
        m = self._meter
        peak, widest = peak_of(y.finite), peak_of(radius)
        if not widest <= peak and peak > 0:
            self._loosest = self._loosest or m.step
        if peak < m.range and widest < m.range:
            return radius
        overflows = y.finite.abs() > 2 * m.range
        self._overflowed = self._overflowed or peak >= m.range
        radius = unbounded_where(overflows | ~(radius < m.range), radius)
        if (radius.isinf() & y.value.isfinite()).any():
            self._unbounded_at = self._unbounded_at or m.step
        return radius


def _lowered(floor: float, dtype: torch.dtype) -> float:
    form = format_of(dtype)
    return max(floor * (1 - form.u) - form.tiny, 0)
