"""Hands the C worker loop two functions: one opens a kernel, and the other calls it."""

from __future__ import annotations

import atexit
import ctypes
import gc
import io
import json
import os
import platform
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Union

from . import abi
from .allocators import guard_allocations
from .arrays import NumpyArrays, TorchArrays
from .clock import clock
from .errors import Refused, Unsupported, describe
from .kernel import Kernel, Request
from .loaded_code import CodeLog
from .loading import build_of, find_callable
from .triton_interpreter import warn_of_bf16

if TYPE_CHECKING:
    from ..functions.workers import MadeKernel, TracedReference

    Opened = Union[Kernel, MadeKernel, TracedReference]

_REFERENCE = "(reference)"  # the op of runner/traced/exchange.c

_kernels: list[Opened] = []


def _make_kernel(request: Request) -> Opened:
    # Left alone, JAX takes any card that it finds, though the run says that this is a CPU's kernel.
    if request.kernel.startswith("numpy") or request.device == "cpu":
        os.environ.setdefault("JAX_PLATFORMS", "cpu")
    if request.kernel.startswith("numpy"):
        arrays = NumpyArrays()
        return Kernel(request, find_callable(request.kernel), arrays)
    tensors = TorchArrays(request.device)
    if request.is_made or request.op == _REFERENCE:
        from ..functions.workers import MadeKernel, TracedReference

        kind = MadeKernel if request.is_made else TracedReference
        return kind(request, find_callable(request.kernel))
    if ":" in request.kernel:
        return Kernel(request, find_callable(request.kernel), tensors)
    from .torch_kernel import TorchKernel  # needs torch, which is now known to be there

    return TorchKernel(request, tensors)


def _open(code_log: CodeLog, text: bytes, answer: ctypes._Pointer[abi.Opened]) -> None:
    opened = answer.contents
    try:
        request = Request(**json.loads(os.fsdecode(text)))
        # A worker has one kernel, which it opens again for each op.
        if not _kernels and request.op != _REFERENCE:
            guard_allocations(code_log.library, request.kernel, request.device)
        kernel = _make_kernel(request)
    except BaseException as error:
        reason = str(error) if isinstance(error, Refused) else describe(error)
        opened.text = abi.to_bytes(reason, abi.Opened.text.size)
        return
    opened.number = len(_kernels)
    opened.device = abi.DEVICES.index(kernel.arrays.device)
    opened.lacked_inputs = kernel.lacked_inputs
    opened.lacked_options = kernel.lacked_options
    opened.taken_params = abi.to_bytes(" ".join(kernel.taken_params), abi.Opened.taken_params.size)
    opened.needed_params = abi.to_bytes(
        " ".join(kernel.needed_params), abi.Opened.needed_params.size
    )
    version = f"{kernel.arrays.version}, Python {platform.python_version()}"
    opened.text = (version + build_of(request.kernel)).encode()
    _kernels.append(kernel)
    code_log.settle()
    gc.freeze()  # or each full collection would walk all of torch


def _run(code_log: CodeLog, address: int) -> int:
    call = abi.Call.from_address(address)
    try:
        _kernels[call.state].run(call)
        warn_of_bf16(call)
    except Unsupported as reason:
        return abi.end_call(call, abi.DECLINED, str(reason))
    except Refused as reason:
        return abi.end_call(call, abi.FAILED, str(reason))
    except BaseException as error:
        return abi.end_call(call, abi.FAILED, describe(error))
    finally:
        clock.restart()
        code_log.settle()
    return abi.DONE


def _flush_files() -> None:
    """Python may drop what a file has buffered, if the file is still open when it exits."""
    if _kernels and ":" not in _kernels[0].request.kernel:
        return  # PyTorch's own kernel has no files, and exits sooner with its objects frozen
    gc.unfreeze()
    for thing in gc.get_objects():
        if type(thing) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with suppress(OSError, ValueError):
                thing.flush()


def serve(library_path: str) -> str | None:
    """Serves until the judge goes. Returns what went wrong, if anything did."""
    library = ctypes.CDLL(library_path)
    library.ts_python_dtypes.restype = ctypes.c_char_p
    for name, _, size in map(str.split, library.ts_python_dtypes().decode().splitlines()):
        abi.DTYPES.append(name)
        abi.SIZES.append(int(size))
    library.ts_python_serve.restype = ctypes.c_char_p
    library.ts_python_set_compiling.argtypes = [ctypes.c_bool]
    clock.tell_judge = library.ts_python_set_compiling
    clock.watch_imports()
    code_log = CodeLog(library)
    code_log.watch()
    atexit.register(_flush_files)  # the first to be registered runs after all of the kernel's
    open_kernel = abi.OpenFunction(partial(_open, code_log))
    run_kernel = abi.RunFunction(partial(_run, code_log))
    log_again = abi.LogAgainFunction(lambda *texts: code_log.log_again(*map(os.fsdecode, texts)))
    failure = library.ts_python_serve(open_kernel, run_kernel, log_again)
    return f"tolsweep's Python worker: {os.fsdecode(failure)}" if failure else None
