"""The ways in which the kernel `torch` runs an op: its route, and the attention back end.

Findings' scripts copy from this file, as they do from torch_ops.py.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode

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


def eagerly(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


@cache
def _compile(function: Callable[..., Any]) -> Any:
    # Static shapes make a case's code independent of the cases that came before it.
    return torch.compile(function, fullgraph=True, dynamic=False)


def compiled(function: Callable[..., Any], *arguments: Any) -> Any:
    """A route through Inductor, which fails where it would otherwise fall back to eager code."""
    return _compile(function)(*arguments)


@cache
def _decompositions() -> Any:
    aten = torch.ops.aten
    return get_decompositions([getattr(aten, name) for name in DECOMPOSED if hasattr(aten, name)])


class Decomposing(TorchDispatchMode):  # type: ignore[misc, unused-ignore]
    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _decompositions().get(op, op)(*args, **(kwargs or {}))


@contextmanager
def without_cudnn() -> Iterator[None]:
    """cudnn.flags would reset cuDNN's other settings too."""
    was_enabled = torch._C._get_cudnn_enabled()
    torch._C._set_cudnn_enabled(False)
    try:
        yield
    finally:
        torch._C._set_cudnn_enabled(was_enabled)


@contextmanager
def decomposed() -> Iterator[None]:
    # The math back end is PyTorch's decomposition of attention.
    with without_cudnn(), sdpa_kernel(SDPBackend.MATH), Decomposing():  # type: ignore[no-untyped-call, unused-ignore]
        yield


def only_back_ends(names: Sequence[str]) -> Any:
    return sdpa_kernel([BACK_ENDS[name] for name in names])
