"""Hands the two sides of a comparison to the C library, whichever library they are of."""

from __future__ import annotations

import ctypes
import math
import numbers
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from .on_card import reduce_on_card

_NATIVE = ("float64", "float32", "float16", "bfloat16")


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_array(value: Any) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, type)


def dtype_name(value: Any) -> str:
    if is_array(value):
        return str(value.dtype).removeprefix("torch.")
    if isinstance(value, numbers.Number):
        return {float: "float64", complex: "complex128"}.get(type(value), "int64")
    return "object"


def is_inexact(value: Any) -> bool:
    return "float" in dtype_name(value) or "complex" in dtype_name(value)


def is_readable(value: Any) -> bool:
    """A traced value has no numbers yet, and a Tensor that dispatches may mean anything by them."""
    if not is_tensor(value):
        return "Tracer" not in type(value).__name__
    torch = sys.modules["torch"]
    return (
        type(value).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and value.layout == torch.strided
        and not (value.is_meta or value.is_nested or value.is_quantized)
        and not torch._C._functorch.is_functorch_wrapped_tensor(value)
        and not torch._is_functional_tensor(value)
    )


@contextmanager
def _unobserved() -> Iterator[None]:
    """A test's modes, subclasses and filters of warnings must not meet what we compute."""
    with ExitStack() as contexts:
        if native := getattr(sys.modules.get("torch"), "_C", None):
            contexts.enter_context(native.DisableTorchFunction())
            contexts.enter_context(native._DisableTorchDispatch())
        if numpy := sys.modules.get("numpy"):
            contexts.enter_context(numpy.errstate(all="ignore"))
        yield


def _widened(tensor: Any) -> Any:
    tensor = tensor.detach().cpu()
    return tensor.cdouble().resolve_conj() if tensor.is_complex() else tensor.double().resolve_neg()


@_unobserved()
def _as_pair(first: Any, second: Any) -> tuple[Any, Any] | None:
    """Both as tensors or both as numpy arrays, of one shape; or None if they are not numbers."""
    if not (is_readable(first) and is_readable(second)):
        return None
    try:
        if is_tensor(first) and is_tensor(second):
            first, second = first.detach(), second.detach()
            if first.shape != second.shape:
                first, second = sys.modules["torch"].broadcast_tensors(first, second)
            return first, second.to(first.device)
        import numpy as np

        sides = (_widened(side) if is_tensor(side) else side for side in (first, second))
        first, second = np.broadcast_arrays(*map(np.asarray, sides))
    except (ValueError, TypeError, RuntimeError, ImportError):
        return None
    return (first, second) if {first.dtype.kind, second.dtype.kind} <= set("biufcV") else None


def _dense(side: Any) -> tuple[Any, int]:
    """A contiguous copy in a dtype that the library reads, if one is needed, and its address."""
    is_native = dtype_name(side) in _NATIVE
    if is_tensor(side):
        if side._is_zerotensor():  # as autograd may give; it has no memory
            side = sys.modules["torch"].zeros(side.shape, dtype=side.dtype)
        side = (side if is_native else side.double()).resolve_neg().contiguous()
        return side, side.data_ptr()
    side = sys.modules["numpy"].require(side, side.dtype.name if is_native else "float64", "CA")
    return side, side.ctypes.data


class Sides:
    """What a test compares. rtol scales with the second."""

    def __init__(self, first: Any, second: Any) -> None:
        self.is_scalar = all(type(side) in (float, int) for side in (first, second))
        self.pair = (first, second) if self.is_scalar else _as_pair(first, second)

    @property
    def is_inexact(self) -> bool:
        return self.pair is not None and any(map(is_inexact, self.pair))

    @property
    def is_empty(self) -> bool:
        return self.pair is not None and _count(self.pair[0]) == 0

    @property
    def dtype(self) -> str:
        names = [dtype_name(side) for side in self.pair or ()]
        return next((name for name in names if "float" in name), names[0])

    @_unobserved()
    def measure(self, library: Any, atol: float, rtol: float) -> float:
        """Returns the share of the tolerance that the error takes."""
        assert self.pair is not None
        first, second = self.pair
        if self.is_scalar:
            a, b = (ctypes.byref(ctypes.c_double(side)) for side in self.pair)
            return float(library.ts_python_measure(b"float64", a, b"float64", b, 1, atol, rtol))
        if "complex" in dtype_name(first) + dtype_name(second):
            first, second = abs(second) + abs(first - second), abs(second)
        if is_tensor(first) and first.device.type != "cpu":
            reduced = reduce_on_card(first, second)
            name = self.dtype if self.dtype in _NATIVE else "float32"
            return float(
                library.ts_python_measure_reduced(
                    name.encode(), reduced.data_ptr(), len(reduced), atol, rtol
                )
            )
        (first, first_at), (second, second_at) = _dense(first), _dense(second)
        count = first.numel() if is_tensor(first) else first.size
        names = dtype_name(first).encode(), dtype_name(second).encode()
        return float(
            library.ts_python_measure(names[0], first_at, names[1], second_at, count, atol, rtol)
        )


def _count(value: Any) -> int:
    return math.prod(value.shape) if is_array(value) else 1


def _number(value: Any) -> float:
    return float(value.item() if is_array(value) else value)


@_unobserved()
def worst_element(value: Any, limit: Any, is_upper: bool) -> tuple[float, float] | None:
    """Of a metric and its limit, the two numbers that are nearest to failing."""
    if not (is_readable(value) and is_readable(limit)):
        return None
    if not all(is_array(side) or isinstance(side, numbers.Real) for side in (value, limit)):
        return None
    if not is_inexact(value) or "complex" in dtype_name(value):
        return None
    if _count(value) == _count(limit) == 1:
        return _number(value), _number(limit)
    if is_tensor(value) and not is_tensor(limit):
        limit = value.new_tensor(limit, dtype=sys.modules["torch"].float64)
    pair = _as_pair(value, limit)
    if pair is None or _count(pair[0]) == 0:
        return None
    value, limit = (side.reshape(-1) for side in pair)
    is_positive = is_upper and bool((limit > 0).all())
    nearness = value / limit if is_positive else value - limit if is_upper else limit - value
    nearness[(value == limit) & (abs(limit) == math.inf)] = -math.inf  # or its NaN would be chosen
    worst = int(nearness.argmax())
    return _number(value[worst]), _number(limit[worst])
