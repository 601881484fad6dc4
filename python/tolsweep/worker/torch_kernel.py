"""The kernel `torch`, and its variants: the route that an op takes, and the attention back end."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode

from . import abi, torch_attention, torch_ops
from .arrays import TorchArrays
from .clock import clock, compiling
from .errors import Refused, Unsupported
from .kernel import Kernel, Request
from .loading import suggest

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
    "sum": torch_ops.row_sum,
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

BACK_ENDS = {
    "math": SDPBackend.MATH,
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
    "cudnn": SDPBackend.CUDNN_ATTENTION,
}

# The aten ops that `+decomp` replaces. The steps of each decomposition then run eagerly.
DECOMPOSED = (
    "native_batch_norm",
    "native_batch_norm_backward",
    "native_layer_norm",
    "native_layer_norm_backward",
    "_fused_rms_norm",
    "_fused_rms_norm_backward",
    "native_group_norm",
    "native_group_norm_backward",
    "var_mean",
    "sum",
    "_softmax",
    "_safe_softmax",
    "_log_softmax",
    "_softmax_backward_data",
    "_log_softmax_backward_data",
    "nll_loss_forward",
    "nll_loss_backward",
    "addmm",
    "baddbmm",
)

# How PyTorch's errors say that a kernel lacks a dtype.
NO_SUCH_DTYPE = ("not implemented for '", "Promotion for Float8", "Unsupported dtype")

# Each shape is a graph of its own, and every call checks the guards of those that are kept.
MOST_GRAPHS = 128


class Decomposing(TorchDispatchMode):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call, unused-ignore]
        aten = torch.ops.aten
        self.table = get_decompositions([getattr(aten, n) for n in DECOMPOSED if hasattr(aten, n)])

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.table.get(op, op)(*args, **(kwargs or {}))


def eagerly(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


@cache
def _compile(function: Callable[..., Any]) -> Callable[..., Any]:
    # Static shapes make a case's code independent of the cases that came before it.
    compiled: Callable[..., Any] = torch.compile(function, fullgraph=True, dynamic=False)
    return compiled


class Compiled:
    """A route through Inductor, which fails where it would otherwise fall back to eager code."""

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
        return _compile(function)(*arguments)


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


class TorchKernel(Kernel):
    def __init__(self, request: Request, arrays: TorchArrays) -> None:
        variants = _variants(request)
        if request.op not in OPS:
            raise Refused(f"PyTorch has no {request.op}; name a function, as in torch:mine.py:f")
        route = Compiled() if "compile" in variants else eagerly
        super().__init__(request, partial(OPS[request.op], route), arrays)
        self.decomposing = Decomposing() if "decomp" in variants else None
        # The math back end is PyTorch's decomposition of attention.
        names = ["math"] if self.decomposing else variants
        self.back_ends = [BACK_ENDS[name] for name in names if name in BACK_ENDS]
        warnings.simplefilter("ignore")  # they would come again for every case

    def _operands(self, call: abi.Call) -> dict[str, Any]:
        operands = super()._operands(call)
        output = abi.views(call.outputs, call.output_count)[0]
        if self.request.op == "scaled_matmul" and output:  # no operand has its dtype
            operands["out_dtype"] = getattr(torch, abi.DTYPES[output.dtype])
        return operands

    def _compute_as_variant(self, arguments: dict[str, Any]) -> Any:
        with ExitStack() as stack:
            if self.back_ends:
                stack.enter_context(sdpa_kernel(self.back_ends))
            if self.decomposing:
                stack.enter_context(self.decomposing)
            return self.function(**arguments)

    def compute(self, arguments: dict[str, Any]) -> Any:
        try:
            if self.back_ends:
                return self._compute_as_variant(arguments)
            return self.function(**arguments)
        except RuntimeError as error:
            if any(words in str(error) for words in NO_SUCH_DTYPE):
                raise Unsupported(f"PyTorch: {str(error).splitlines()[0]}") from None
            raise

    def dtype_to_store(self, name: str, given: str, due: int) -> int | None:
        """Parameters are widened to suit PyTorch, so a result may be wider than it was due."""
        if abi.SIZES[abi.DTYPES.index(given)] > abi.SIZES[due]:
            return due
        if name in self.request.statistics:
            return super().dtype_to_store(name, given, due)
        if name != self.request.outputs[0]:
            return None
        raise Unsupported(f"PyTorch gives {name} in {given}, not {abi.DTYPES[due]}")
