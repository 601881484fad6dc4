"""Catches the calls that never reach the recorder as they were written."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .decompositions import attention
from .recorder import Recorder
from .rounding import is_continuous


def _to_list(recorder: Recorder, x: torch.Tensor) -> Any:
    values = recorder.escape(x)
    with torch._C._DisableTorchDispatch():
        return values.tolist()


def _to_numpy(recorder: Recorder, x: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
    """Integers may leave, since they have no rounding error to lose."""
    if is_continuous(x.dtype):
        raise recorder.refuse(
            "turns a tensor into a numpy array, whose arithmetic cannot be followed. "
            "Use PyTorch's operations"
        )
    values = recorder.escape(x)
    with torch._C._DisableTorchDispatch():
        return values.cpu().clone().numpy()


def _take_address(recorder: Recorder, *args: Any, **kwargs: Any) -> Any:
    raise recorder.refuse(
        "takes a tensor's address, as a Triton or C++ kernel does, and such code cannot be run in "
        "fp64. Use PyTorch's operations"
    )


def _set_data(recorder: Recorder, x: torch.Tensor, data: torch.Tensor) -> None:
    if (x.shape, x.dtype) != (data.shape, data.dtype):
        raise recorder.refuse("sets a tensor's .data to one of another shape or dtype")
    x.data.copy_(data.detach())


def _format(recorder: Recorder, x: torch.Tensor, spec: str) -> str:
    with torch._C._DisableTorchDispatch():
        return format(recorder.shadow_of(x).rounded(), spec)


def _holds_tensors(data: Any) -> bool:
    is_list = isinstance(data, (list, tuple))
    return is_list and any(isinstance(x, torch.Tensor) or _holds_tensors(x) for x in data)


def _stacked(data: Any, device: Any) -> torch.Tensor:
    if isinstance(data, (list, tuple)):
        return torch.stack([_stacked(item, device) for item in data])
    return torch.as_tensor(data, device=device).detach().reshape(())


def _from_data(make: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    """torch.tensor reads a list of tensors straight from their memory, where a shadow has none."""

    def handler(recorder: Recorder, data: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
        if _holds_tensors(data):
            data = _stacked(data, kwargs.get("device") or torch.get_default_device())
            return torch.as_tensor(data, *args, dtype=kwargs.get("dtype"))
        return make(data, *args, **kwargs)

    return handler


def _deep_copy(recorder: Recorder, x: torch.Tensor, memo: dict[int, Any]) -> torch.Tensor:
    return memo.setdefault(id(x), x.detach().clone().requires_grad_(x.requires_grad))


def _rms_norm(
    recorder: Recorder,
    input: torch.Tensor,
    normalized_shape: Any,
    weight: Any = None,
    eps: Any = None,
) -> Any:
    """A card has a fused backward, whose steps would give another bound than the CPU's."""
    if not input.is_cuda or not hasattr(torch.ops.aten, "_fused_rms_norm"):
        return torch.rms_norm(input, normalized_shape, weight, eps)
    in_steps = torch._C.DispatchKey.CompositeImplicitAutograd
    return torch.ops.aten._fused_rms_norm.default._op_dk(
        in_steps, input, normalized_shape, weight, eps
    )[0]


_HANDLERS: dict[Any, Callable[..., Any]] = {
    torch.nn.functional.scaled_dot_product_attention: lambda _, *a, **k: attention(*a, **k),
    **{
        home.rms_norm: _rms_norm
        for home in (torch, torch.nn.functional)
        if hasattr(home, "rms_norm")
    },
    torch.tensor: _from_data(torch.tensor),
    torch.as_tensor: _from_data(torch.as_tensor),
    torch.Tensor.__deepcopy__: _deep_copy,
    torch.Tensor.tolist: _to_list,
    torch.Tensor.numpy: _to_numpy,
    torch.Tensor.__array__: _to_numpy,
    torch.Tensor.__format__: _format,
    torch.Tensor.data_ptr: _take_address,
    torch.Tensor.untyped_storage: _take_address,
    torch.Tensor.__dlpack__: _take_address,
    torch.Tensor.data.__set__: _set_data,
}


class Interceptor(TorchFunctionMode):  # type: ignore[misc, unused-ignore]
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        handler = _HANDLERS.get(func)
        if handler is None:
            return func(*args, **(kwargs or {}))
        self._recorder.locate()
        return handler(self._recorder, *args, **(kwargs or {}))
