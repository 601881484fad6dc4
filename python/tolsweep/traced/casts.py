"""The casts that really change a value, as functions on fp64 tensors."""

from __future__ import annotations

import torch

from .rounding import format_of, widened


def quantise(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Rounds to an fp8 format. It saturates, and the rule leaves an overflow with no bound."""
    largest = format_of(dtype).largest
    return x.double().clamp(-largest, largest).to(dtype).double()


def reinterpret(x: torch.Tensor, source: torch.dtype, target: torch.dtype) -> torch.Tensor:
    """Reads the bits that x would have in its nominal dtype as another dtype."""
    return x.to(source, copy=True).view(target).to(widened(target))
