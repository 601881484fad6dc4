"""The roundings that a kernel may make, and the properties of number formats."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import torch


@dataclass(frozen=True)
class Rounding:
    """A declared precision with its defaults settled, as C's ts_rounding is."""

    storage: torch.dtype
    u: float  # the unit roundoff of arithmetic and of accumulators
    eta: float  # what one operation may lose to underflow
    range: float  # magnitudes below this cannot overflow the accumulator
    cut: float  # the relative error of an operand of a product: 2^-10 under tf32, or 0
    truncating: bool | None  # whether sums of products truncate; None leaves it to the operands
    depth: int  # the longest chain of additions
    is_eager: bool


class Format(NamedTuple):
    """Rounding x to a format moves it by at most u |x| + tiny, while |x| is at most `largest`."""

    u: float
    tiny: float
    largest: float
    least_normal: float


@cache
def format_of(dtype: torch.dtype) -> Format:
    info = torch.finfo(dtype)
    return Format(info.eps / 2, info.eps / 2 * info.tiny, info.max, info.tiny)


def is_narrow(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point and dtype.itemsize < 4)


def is_fp8(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point and dtype.itemsize == 1)


@cache
def is_continuous(dtype: torch.dtype) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


@cache
def widened(dtype: torch.dtype) -> torch.dtype:
    """The dtype in which values of a nominal dtype are worked out."""
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype
