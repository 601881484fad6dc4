"""Reduces two tensors where they lie to a few hundred numbers, from which C builds the hull."""

from __future__ import annotations

import sys
from typing import Any

_CHUNK = 1 << 22  # elements at a time, so that the f64 copies stay small beside the test's memory
# Elements are binned by |second|, 32 bins to an octave. A bin's largest error is placed at its
# lower edge, which can only raise the hull: by at most 3% of rtol * |second|.
_DROPPED_BITS = 47
_BINS = 1 << (63 - _DROPPED_BITS)
_CHECKSUM_MASK = 2**52 - 1  # it travels as an f64


def _checksum(values: Any, first_index: int) -> Any:
    """Integer sums wrap, so they do not depend on the order in which a card adds."""
    torch = sys.modules["torch"]
    bits = values.view(torch.int64)
    places = torch.arange(first_index, first_index + len(bits), device=bits.device)
    return ((bits ^ (bits >> 29)) * (2 * places + 1)).sum()


def reduce_on_card(first: Any, second: Any) -> Any:
    """The f64 tensor on the CPU that ts_python_measure_reduced takes."""
    torch = sys.modules["torch"]
    first, second = first.reshape(-1), second.reshape(-1)
    largest = torch.zeros(2, dtype=torch.float64, device=first.device)
    sums = largest.new_zeros(3)
    errors = largest.new_zeros(_BINS)
    checksum = largest.new_zeros((), dtype=torch.int64)
    for start in range(0, len(first), _CHUNK):
        a, b = (side[start : start + _CHUNK].double().contiguous() for side in (first, second))
        checksum = checksum * 31 + _checksum(a, start) * 7 + _checksum(b, start)
        finite = a.isfinite() & b.isfinite()
        shared = ~finite & ((a == b) | (a.isnan() & b.isnan()))
        a, b = a.masked_fill(~finite, 0), b.masked_fill(~finite, 0)
        size = b.abs()
        errors.scatter_reduce_(0, size.view(torch.int64) >> _DROPPED_BITS, (a - b).abs(), "amax")
        largest = torch.maximum(largest, torch.stack([a.abs().max(), size.max()]))
        sums += torch.stack([size.sum(), shared.sum().double(), (~finite & ~shared).sum().double()])
    bins = errors.nonzero().reshape(-1)
    edges = (bins << _DROPPED_BITS).view(torch.float64)
    digest = ((checksum ^ (checksum >> 12)) & _CHECKSUM_MASK).double().reshape(1)
    head = [largest.new_full((1,), len(first)), digest, largest, sums]
    return torch.cat([*head, edges, errors[bins]]).cpu()
