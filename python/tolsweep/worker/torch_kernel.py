"""The kernel `torch` and its variants, as the worker opens and calls them."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch

from . import abi, torch_attention, torch_ops
from .arrays import TorchArrays
from .clock import clock, compiling
from .errors import Refused, Unsupported
from .kernel import Kernel, Request
from .loading import suggest
from .torch_variants import BACK_ENDS, compiled, decomposed, eagerly, only_back_ends

OPS: dict[str, Callable[..., Any]] = {
    "batch_norm": torch_ops.batch_norm,
    "batch_norm_backward": torch_ops.batch_norm_backward,
    "layer_norm": torch_ops.layer_norm,
    "layer_norm_backward": torch_ops.layer_norm_backward,
    "rms_norm": torch_ops.rms_norm,
    "rms_norm_backward": torch_ops.rms_norm_backward,
    "group_norm": torch_ops.group_norm,
    "group_norm_backward": torch_ops.group_norm_backward,
    "var_mean": torch_ops.var_mean,
    "sum": torch_ops.sum_,
    "softmax": torch_ops.softmax,
    "log_softmax": torch_ops.log_softmax,
    "softmax_backward": torch_ops.softmax_backward,
    "cross_entropy": torch_ops.cross_entropy,
    "cross_entropy_backward": torch_ops.cross_entropy_backward,
    "matmul": torch_ops.matmul,
    "scaled_matmul": torch_ops.scaled_matmul,
    "sdpa": torch_attention.sdpa,
    "sdpa_backward": torch_attention.sdpa_backward,
}

# How PyTorch's errors say that it has no kernel for a case's dtypes, its alignment, or the card.
REFUSALS = re.compile(
    "|".join(
        [
            "not implemented for '",
            "Promotion for Float8",
            "Unsupported dtype",
            "Multiplication of two Float8_e5m2 matrices",
            "output types are supported for row-wise scaling",
            "only supported on CUDA devices with compute capability",
            "(query|key|value|grad_output)(_ptr)? is not correctly aligned",
            "no kernel found to launch",
            "No execution plans support the graph",
            "CU(BLAS|DNN)_STATUS_NOT_SUPPORTED",
        ]
    )
)

# Each shape is a graph of its own, and every call checks the guards of those that are kept.
MOST_GRAPHS = 128


class Compiled:
    """The route `compiled`, for a worker that meets any number of shapes."""

    def __init__(self) -> None:
        import torch._dynamo

        # A call compiles at most a few graphs, so this limit is never met.
        config: Any = torch._dynamo.config
        config.cache_size_limit = config.accumulated_cache_size_limit = 2 * MOST_GRAPHS
        self.stops_at_reset = clock.stops

    def __call__(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if clock.stops - self.stops_at_reset > MOST_GRAPHS:
            with compiling():
                torch._dynamo.reset_code_caches()
            self.stops_at_reset = clock.stops
        return compiled(function, *arguments)


def _variants(request: Request) -> list[str]:
    variants = request.kernel.split("+")[1:]
    known = ["decomp", "compile", *BACK_ENDS]
    for variant in variants:
        if variant not in known:
            raise Refused(f'unknown variant "{variant}"{suggest(variant, known)}')
        if variant in BACK_ENDS and not request.op.startswith("sdpa"):
            raise Refused(f"+{variant} is an attention back end, and {request.op} has none")
        if variant in ("efficient", "cudnn") and request.device != "cuda":
            raise Refused(f"+{variant} needs --device cuda; a CPU has +flash and +math")
    if "decomp" in variants and len(variants) > 1:
        raise Refused("+decomp goes with no other variant")
    return variants


def _surrounding(variants: list[str]) -> Callable[[], Any]:
    """What makes the context in which each call runs."""
    if "decomp" in variants:
        return decomposed
    back_ends = [name for name in variants if name in BACK_ENDS]
    return partial(only_back_ends, back_ends) if back_ends else nullcontext


class TorchKernel(Kernel):
    def __init__(self, request: Request, arrays: TorchArrays) -> None:
        variants = _variants(request)
        if request.op not in OPS:
            raise Refused(f"PyTorch has no {request.op}; name a function, as in torch:mine.py:f")
        route = Compiled() if "compile" in variants else eagerly
        super().__init__(request, partial(OPS[request.op], route), arrays)
        self.surround = _surrounding(variants)
        warnings.simplefilter("ignore")  # they would come again for every case

    def _operands(self, call: abi.Call) -> dict[str, Any]:
        operands = super()._operands(call)
        output = abi.views(call.outputs, call.output_count)[0]
        if self.request.op == "scaled_matmul" and output:  # no operand has its dtype
            operands["out_dtype"] = getattr(torch, abi.DTYPES[output.dtype])
        return operands

    def compute(self, arguments: dict[str, Any]) -> Any:
        try:
            with self.surround():
                return self.function(**arguments)
        except (RuntimeError, ValueError) as error:
            for line in filter(REFUSALS.search, str(error).splitlines()):
                raise Unsupported(f"PyTorch: {line}") from None
            raise

    def dtype_to_store(self, name: str, given: str, due: int) -> int | None:
        """Operands are widened to suit PyTorch, so a result may be wider than it was due."""
        if abi.SIZES[abi.DTYPES.index(given)] > abi.SIZES[due]:
            return due
        if name in self.request.statistics:
            return super().dtype_to_store(name, given, due)
        if name != self.request.outputs[0]:
            return None
        raise Unsupported(f"PyTorch gives {name} in {given}, not {abi.DTYPES[due]}")
