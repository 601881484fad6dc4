"""A ball is a tensor's exact value with a radius about it, within which a kernel's value lies."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from .rounding import is_continuous


class Facts:
    """What is known of all the elements of one block of memory."""

    # The dtype to which a kernel may round it. That is charged where arithmetic reads it, so it
    # counts once however often it is moved, and an output's own rounding is left out.
    pending: torch.dtype | None = None
    floor = -math.inf  # no kernel's value lies below this
    terms = 1  # how many terms have been summed to make an element
    is_product = False  # whether tensor cores may have made that sum
    is_finite = True
    is_whole = False  # whether a kernel holds whole numbers here, which add exactly
    is_extreme = False  # whether it is the result of amax or amin
    is_scaled_input = False  # whether nothing but multiplication has been done to inputs
    largest_factor = 0.0  # of the two that it is the product of; only a pass for W finds this

    def copy(self) -> Facts:
        facts = Facts()
        facts.__dict__.update(self.__dict__)
        return facts

    def admit(self, other: Facts) -> None:
        """Weakens these facts so that they hold of another block's elements too."""
        self.pending = coarser(self.pending, other.pending)
        self.floor = min(self.floor, other.floor)
        self.terms = max(self.terms, other.terms)
        self.is_product = self.is_product or other.is_product
        self.is_finite = self.is_finite and other.is_finite
        self.is_whole = self.is_whole and other.is_whole
        self.is_extreme = False
        self.largest_factor = max(self.largest_factor, other.largest_factor)
        self.is_scaled_input = self.is_scaled_input and other.is_scaled_input


def coarser(a: torch.dtype | None, b: torch.dtype | None) -> torch.dtype | None:
    if a is None or b is None or a == b:
        return a or b
    return a if torch.finfo(a).eps > torch.finfo(b).eps else b


class Ball:
    """A radius of None means that the value is exact. Rules never change a ball's tensors."""

    __slots__ = ("dtype", "facts", "radius", "rounded_to", "value")

    def __init__(
        self,
        value: Tensor,
        radius: Tensor | None,
        facts: Facts,
        dtype: torch.dtype,
        rounded_to: torch.dtype | None = None,
    ) -> None:
        self.value = value
        self.radius = radius
        self.facts = facts
        self.dtype = dtype  # the nominal one
        self.rounded_to = rounded_to  # a dtype whose rounding the radius has just been charged

    @property
    def finite(self) -> Tensor:
        """The value in fp64, with 0 for what is not finite: a mask of -inf has no error."""
        if not self.facts.is_finite:
            return self.value.nan_to_num(0, 0, 0)
        return self.value if is_continuous(self.value.dtype) else self.value.double()

    def radius_or_zeros(self) -> Tensor:
        if self.radius is None:
            return self.value.new_zeros((), dtype=torch.float64).expand(self.value.shape)
        return self.radius

    def with_radius(self, radius: Tensor | None) -> Ball:
        return Ball(self.value, radius, self.facts, self.dtype)


class Memory:
    """One block of memory during a replay. Its radii are laid out as its values are, so the
    strides of any view select that view's radii, and views need no rules."""

    __slots__ = ("_is_laid_out", "base", "facts", "radius")

    def __init__(self, base: Tensor, radius: Tensor | None, facts: Facts) -> None:
        self.base = base
        self.radius = radius
        self.facts = facts
        self._is_laid_out = False

    def radius_of(self, view: Tensor) -> Tensor | None:
        if self.radius is None or view is self.base:
            return self.radius
        base, radius = self.base, self.radius
        if not self._is_laid_out and (radius.stride() != base.stride() or radius.storage_offset()):
            radius = self.own_radius()
        return radius.as_strided(
            view.shape, view.stride(), view.storage_offset() - base.storage_offset()
        )

    def own_radius(self) -> Tensor:
        """Radii that may be written, since no other block shares them."""
        if self.radius is None or not self._is_laid_out:
            base = self.base
            own = base.new_empty_strided(base.shape, base.stride(), dtype=torch.float64)
            self.radius = own.zero_() if self.radius is None else own.copy_(self.radius)
            self._is_laid_out = True
        return self.radius

    def write(self, view: Tensor, source: Ball) -> None:
        view.copy_(source.value)
        if source.radius is not None or self.radius is not None:
            self.own_radius()
            radius = self.radius_of(view)
            assert radius is not None
            radius.copy_(source.radius_or_zeros())
        if view.numel() == self.base.numel():
            self.facts = source.facts.copy()
        else:
            self.facts = self.facts.copy()
            self.facts.admit(source.facts)
