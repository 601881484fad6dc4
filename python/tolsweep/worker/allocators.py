"""Has PyTorch and numpy take their memory from the worker, which guards and poisons it.

Only the source of the memory changes. No function is wrapped and no mode is entered, so autograd,
torch.compile and extensions take the paths that they take in any other program.
"""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import PYFUNCTYPE, c_char_p, c_void_p, py_object
from typing import Any

from .arrays import require
from .errors import Refused

_SET_HANDLER = 304  # PyDataMem_SetHandler's row in numpy's table of C functions
_HANDLER_NAME = b"mem_handler"  # a capsule keeps the pointer, and no copy

_new_capsule = PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_capsule_pointer = PYFUNCTYPE(ctypes.POINTER(c_void_p), py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _warn(reason: str) -> None:
    print(f"tolsweep: what this kernel allocates is not guarded: {reason}", file=sys.stderr)


def _guard_numpy(library: ctypes.CDLL) -> None:
    numpy = require("numpy")
    if numpy.lib.NumpyVersion(numpy.__version__) < "1.22.0":
        _warn("that takes numpy 1.22 or later")
        return
    core: Any = sys.modules.get("numpy._core._multiarray_umath")
    core = core or sys.modules["numpy.core._multiarray_umath"]
    set_handler = PYFUNCTYPE(py_object, py_object)(
        _capsule_pointer(core._ARRAY_API, None)[_SET_HANDLER]
    )
    library.ts_python_numpy_handler.restype = c_void_p
    set_handler(_new_capsule(library.ts_python_numpy_handler(), _HANDLER_NAME, None))


def _guard_torch_on_host(library: ctypes.CDLL) -> None:
    library.ts_python_guard_torch.restype = c_char_p
    library.ts_python_is_guarded.argtypes = [c_void_p]
    library.ts_python_is_guarded.restype = ctypes.c_bool
    failure = library.ts_python_guard_torch()
    if failure:
        raise Refused(f"tolsweep's installation is incomplete: {os.fsdecode(failure)}")
    probe = require("torch").empty(1)
    if not library.ts_python_is_guarded(probe.data_ptr()):
        _warn("torch was imported as Python started, or its build hides its allocator")


def _guard_torch_on_card(library: ctypes.CDLL) -> None:
    cuda = require("torch").cuda
    if cuda.is_available():
        module = os.path.join(os.path.dirname(library._name), "libtolsweep-cuda.so")
        cuda.memory.change_current_allocator(
            cuda.memory.CUDAPluggableAllocator(module, "ts_cuda_allocate", "ts_cuda_free")
        )


def guard_allocations(library: ctypes.CDLL, kernel: str, device: str) -> None:
    """Call it once, before the kernel's library is imported."""
    if ":" not in kernel or os.environ.get("TOLSWEEP_GUARD_ALLOCATIONS") == "0":
        return
    if kernel.startswith("numpy"):
        _guard_numpy(library)
        return
    _guard_torch_on_host(library)
    if device == "cuda":
        _guard_torch_on_card(library)
