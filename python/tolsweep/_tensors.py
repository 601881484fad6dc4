"""Takes a tensor of torch, numpy or JAX as dense memory on the host. It imports none of them that
the caller has not."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Dense:
    owner: Any  # keeps the memory alive
    address: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None  # in elements, as they were; None where that says nothing


def _worth_keeping(shape: Sequence[int], strides: Sequence[int], size: int) -> bool:
    """A case file has no negative strides, and no room for vast gaps."""
    span = sum((length - 1) * stride for length, stride in zip(shape, strides))  # noqa: B905
    return min(strides, default=0) >= 0 and span * size < 2**31


def _of_torch(torch: Any, tensor: Any) -> Dense:
    strides = tuple(tensor.stride())
    keep = not tensor.is_contiguous() and _worth_keeping(
        tensor.shape, strides, tensor.element_size()
    )
    dense = tensor.detach().resolve_neg().cpu().contiguous()
    if not (dense.is_floating_point() or dense.is_complex()):
        dense = dense.to(torch.int64)
    dtype = str(dense.dtype).removeprefix("torch.")
    return Dense(dense, dense.data_ptr(), dtype, tuple(dense.shape), strides if keep else None)


def _of_array(value: Any) -> Dense:
    import numpy

    array = numpy.asarray(value)
    strides = tuple(stride // max(array.itemsize, 1) for stride in array.strides)
    keep = not array.flags.c_contiguous and _worth_keeping(array.shape, strides, array.itemsize)
    dtype = numpy.dtype("int64") if array.dtype.kind in "iub" else array.dtype
    dense = numpy.require(array, dtype if dtype.isnative else dtype.newbyteorder("="), ["C", "A"])
    return Dense(dense, dense.ctypes.data, dense.dtype.name, array.shape, strides if keep else None)


def dense(value: Any) -> Dense:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        return _of_torch(torch, value)
    return _of_array(value)
