"""Holds the library of codes.c to ml_dtypes. Its argument is that library's path."""

import ctypes
import sys

import ml_dtypes
import numpy as np

FORMATS = {
    "e2m1": (ml_dtypes.float4_e2m1fn, 16),
    "e8m0": (ml_dtypes.float8_e8m0fnu, 256),
    "e4m3": (ml_dtypes.float8_e4m3fn, 256),
    "e5m2": (ml_dtypes.float8_e5m2, 256),
}
library = ctypes.CDLL(sys.argv[1])


def convert(function, source, dtype):
    result = np.empty(len(source), dtype)
    pointers = (ctypes.c_void_p(array.ctypes.data) for array in (source, result))
    library[function](*pointers, len(source))
    return result


def assert_same(ours, theirs, inputs):
    same = (ours.view(np.uint32) == theirs.view(np.uint32)) | (np.isnan(ours) & np.isnan(theirs))
    assert same.all(), (inputs[~same][:5], ours[~same][:5], theirs[~same][:5])


# Every code and every tie has at most 8 significant bits. These are those, and both neighbours.
upper = np.arange(1 << 16, dtype=np.uint32) << 16
values = np.concatenate([upper, upper + 1, upper - 1]).view(np.float32)
# Before 0.7, ml_dtypes took these up to e8m0's second value, though its first is nearer.
if tuple(map(int, ml_dtypes.__version__.split(".")[:2])) < (0, 7):
    values = values[~((values > 2.0**-127) & (values < 1.5 * 2.0**-127))]
for name, (dtype, count) in FORMATS.items():
    codes = np.arange(count).astype(np.uint8)
    assert_same(convert(f"widen_{name}", codes, "f4"), codes.view(dtype).astype("f4"), codes)
    with np.errstate(all="ignore"):
        theirs = values.astype(dtype).astype("f4")
    assert_same(convert(f"narrow_{name}", values, "u1").view(dtype).astype("f4"), theirs, values)
    print(name)
