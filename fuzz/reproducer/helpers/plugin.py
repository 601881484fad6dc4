"""Calls a plugin's kernel, with the structs of <tolsweep/kernel.h>."""

from __future__ import annotations

import ctypes as C
from typing import Any

import numpy as np

from .numpy_arrays import blank

DTYPES: list[str] = []  # the script fills this, in the order of ts_dtype


class Tensor(C.Structure):
    _fields_ = (
        *(("name", C.c_char_p), ("data", C.c_void_p)),
        *(("present", C.c_int), ("dtype", C.c_int), ("rank", C.c_int)),
        *(("shape", C.c_int64 * 8), ("strides", C.c_int64 * 8)),
    )


class Param(C.Structure):
    _fields_ = (("name", C.c_char_p), ("value", C.c_double), ("text", C.c_char_p))


class Option(C.Structure):
    _fields_ = (*Param._fields_, ("is_default", C.c_int))


Scratch = C.CFUNCTYPE(C.c_void_p, C.c_void_p, C.c_size_t)


class Call(C.Structure):
    _fields_ = (
        *(("op", C.c_char_p), ("device", C.c_int), ("stream", C.c_void_p)),
        *(("counts", C.c_int * 3), ("inputs", C.POINTER(Tensor))),
        *(("outputs", C.POINTER(Tensor)), ("options", C.POINTER(Option))),
        *(("scratch", Scratch), ("seconds", C.c_double)),
        *(("message", C.c_char_p), ("message_size", C.c_size_t), ("state", C.c_void_p)),
        *(("param_count", C.c_int), ("params", C.POINTER(Param))),
    )


def tensor(name: str, a: np.ndarray | None) -> Tensor:
    if a is None:
        return Tensor(name.encode())
    strides = tuple(stride // a.itemsize for stride in a.strides)
    dtype = DTYPES.index(a.dtype.name)
    return Tensor(name.encode(), a.ctypes.data, 1, dtype, a.ndim, a.shape, strides)


def struct_array(kind: Any, rows: list[Any]) -> Any:
    """Each row has a struct's fields."""
    encoded = [tuple(f.encode() if isinstance(f, str) else f for f in row) for row in rows]
    return (kind * len(rows))(*encoded)


def call_plugin(
    kernel: Any, op: str, inputs: Any, outputs: Any, options: list[Any], params: list[Any]
) -> None:
    scratches = []

    def scratch(_: int, size: int) -> int:
        scratches.append(blank((size,), np.uint8, (1,)))
        return scratches[-1].ctypes.data

    message = C.create_string_buffer(512)
    call = Call(op.encode(), counts=(len(inputs), len(outputs), len(options)), seconds=-1)
    call.inputs = (Tensor * len(inputs))(*(tensor(*item) for item in inputs.items()))
    call.outputs = (Tensor * len(outputs))(*(tensor(*item) for item in outputs.items()))
    call.options, call.scratch = struct_array(Option, options), Scratch(scratch)
    call.message, call.message_size = C.cast(message, C.c_char_p), len(message)
    call.param_count, call.params = len(params), struct_array(Param, params)
    assert kernel(C.byref(call)) == 0, message.value


def narrowed(a: np.ndarray, dtype: Any) -> np.ndarray:
    """A statistic that the kernel chose to write in the storage dtype."""
    strides = [stride // a.itemsize * np.dtype(dtype).itemsize for stride in a.strides]
    return np.ndarray(a.shape, dtype, a.base, a.ctypes.data - a.base.ctypes.data, strides)
