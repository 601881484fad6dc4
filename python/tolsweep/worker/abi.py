"""The structs of <tolsweep/kernel.h> and kernels/worker/python.c, as Python sees them."""

from __future__ import annotations

import ctypes
import math
import struct
from functools import lru_cache
from typing import NamedTuple

DONE, DECLINED, FAILED = range(3)
DEVICES = ("cpu", "cuda")

# serve.py fills these, by ts_dtype. The names are those of torch, numpy and ml_dtypes alike.
DTYPES: list[str] = []
SIZES: list[int] = []

# A call has several tensors and options, and `struct` reads them far faster than ctypes does.
_TENSOR = struct.Struct("PPiii8q8q")  # name, data, present, dtype, rank, shape, strides
_OPTION = struct.Struct("PdPi0P")  # name, value, text, is_default
_PRESENT_AT = struct.calcsize("PP")


class Param(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("value", ctypes.c_double), ("text", ctypes.c_char_p))


class Call(ctypes.Structure):
    _fields_ = (
        ("op", ctypes.c_char_p),
        ("device", ctypes.c_int),
        ("stream", ctypes.c_void_p),
        ("input_count", ctypes.c_int32),
        ("output_count", ctypes.c_int32),
        ("option_count", ctypes.c_int32),
        ("inputs", ctypes.c_void_p),
        ("outputs", ctypes.c_void_p),
        ("options", ctypes.c_void_p),
        ("scratch", ctypes.c_void_p),
        ("seconds", ctypes.c_double),
        ("message", ctypes.c_void_p),
        ("message_size", ctypes.c_size_t),
        ("state", ctypes.c_size_t),
        ("param_count", ctypes.c_int32),
        ("params", ctypes.POINTER(Param)),
    )


class Opened(ctypes.Structure):
    _fields_ = (
        ("number", ctypes.c_int32),
        ("device", ctypes.c_int),
        ("lacked_inputs", ctypes.c_uint32),
        ("lacked_options", ctypes.c_uint32),
        ("text", ctypes.c_char * 2048),
        ("taken_params", ctypes.c_char * 1024),
        ("needed_params", ctypes.c_char * 1024),
    )


OpenFunction = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.POINTER(Opened))
LogAgainFunction = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p)
RunFunction = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)


class View(NamedTuple):
    """Where a tensor's elements lie. Strides count elements."""

    address: int
    dtype: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    size: int  # bytes from the first element to the last, gaps included


_memory = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int)(
    ("PyMemoryView_FromMemory", ctypes.pythonapi)
)
_WRITABLE = 0x200


def memory(address: int, size: int) -> memoryview:
    view: memoryview = _memory(address, size, _WRITABLE)
    return view


def _view(fields: tuple[int, ...]) -> View | None:
    _, address, present, dtype, rank = fields[:5]
    if not present:
        return None
    shape, strides = fields[5 : 5 + rank], fields[13 : 13 + rank]
    last = sum([(shape[axis] - 1) * strides[axis] for axis in range(rank)])
    return View(address, dtype, shape, strides, 0 if 0 in shape else (last + 1) * SIZES[dtype])


@lru_cache(maxsize=4096)  # with fixed shapes, every batch is laid out as the last one was
def _views(tensors: bytes) -> list[View | None]:
    return [_view(fields) for fields in _TENSOR.iter_unpack(tensors)]


def views(address: int, count: int) -> list[View | None]:
    """A call's inputs or outputs, with None for those that are absent."""
    return _views(ctypes.string_at(address, count * _TENSOR.size))


def options(call: Call) -> list[tuple[float, bool]]:
    """Each option's value, and whether that is its default."""
    fields = _OPTION.iter_unpack(ctypes.string_at(call.options, call.option_count * _OPTION.size))
    return [(value, is_default) for _, value, _, is_default in fields]


def _param_value(text: str, number: float) -> bool | int | float | str:
    if text in ("true", "false"):
        return text == "true"
    if text.lstrip("+-").replace("_", "").isdigit() and not math.isnan(number):
        return int(text.replace("_", ""))
    return text if math.isnan(number) else number


def params(call: Call) -> dict[str, bool | int | float | str]:
    return {
        param.name.decode(): _param_value(param.text.decode(), param.value)
        for param in call.params[: call.param_count]
    }


def set_output(call: Call, output: int, present: bool, dtype: int) -> None:
    tensor = memory(call.outputs + output * _TENSOR.size, _TENSOR.size)
    struct.pack_into("ii", tensor, _PRESENT_AT, present, dtype)


def to_bytes(text: str, room: int) -> bytes:
    """The text, cut to leave room for a closing zero."""
    return text.replace("\0", " ").encode(errors="backslashreplace")[: room - 1]


def end_call(call: Call, status: int, reason: str) -> int:
    message = to_bytes(reason, call.message_size) + b"\0"
    ctypes.memmove(call.message, message, len(message))
    return status
