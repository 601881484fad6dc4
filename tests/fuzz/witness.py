"""Row sums that tell how they were called: the wrong answer is a hash of all that they can see."""

import ctypes
import os
import sys
import zlib
from collections import UserDict
from pathlib import Path

from tolsweep.worker import compiling


def digest(x, address, *more):
    with compiling():
        setting = Path("beside.txt").read_text()
    module = sys.modules[__name__].__name__
    seen = (x.tolist(), address % 64, module, setting, os.environ["OMP_NUM_THREADS"], *more)
    return 1000 + zlib.crc32(repr(seen).encode()) % 100000


def in_numpy(x, **params):
    value = digest(x, x.ctypes.data, x.strides, x.flags.writeable, params)
    return UserDict(y=[x.dtype.type(value)] * len(x))


def in_torch(x, **params):
    value = digest(x, x.data_ptr(), x.stride(), x.storage_offset(), x._is_view(), params)
    return x.new_full(x.shape[:1], value)


def overruns_in_torch(x):
    y = x.new_empty(x.shape[:1]).copy_(x.sum(-1))
    ctypes.memset(y.data_ptr() + y.nbytes, 0, 4)
    return y
