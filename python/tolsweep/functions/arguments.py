"""A call's arguments as JSON, with its tensors by name, so that another process can make the call.

Tensors travel beside that text, in the dtypes that tolsweep has.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ..worker.errors import Refused

CARRIED_INTEGERS = (torch.int64, torch.int32, torch.int8, torch.uint8)
CARRIED_FLOATS = ("float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2")


def torch_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def carrier_of(dtype: Any) -> Any:
    """The dtype that holds a tensor's values on their way."""
    if dtype in CARRIED_INTEGERS or torch_name(dtype) in CARRIED_FLOATS:
        return dtype
    if dtype.is_floating_point or dtype.is_complex:
        raise Refused(f"tolsweep cannot judge a tensor of {dtype}")
    return torch.uint8 if dtype == torch.bool else torch.int64


def _encode_tensor(tensor: Any, inputs: Mapping[str, Any]) -> dict[str, Any]:
    name = next(name for name, known in inputs.items() if known is tensor)
    kind = "computed" if tensor.grad_fn else "leaf" if tensor.requires_grad else "plain"
    return {"tensor": [name, torch_name(tensor.dtype), kind]}


def encode(value: Any, inputs: Mapping[str, Any]) -> Any:
    """Every JSON object in the result has one key, which says what it stands for."""
    if isinstance(value, torch.Tensor):
        return _encode_tensor(value, inputs)
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, (tuple, list)):
        items = [encode(item, inputs) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, Mapping):
        return {
            "dict": [[encode(key, inputs), encode(item, inputs)] for key, item in value.items()]
        }
    if isinstance(value, torch.dtype):
        return {"dtype": torch_name(value)}
    if isinstance(value, torch.device):
        return {"device": None}
    raise Refused(
        f"make_inputs gave a {type(value).__name__}, which cannot be sent to a kernel's process. "
        "Give tensors, numbers, strings, None and dtypes, in tuples, lists and dicts"
    )


class Computed(torch.autograd.Function):  # type: ignore[misc]
    """The same memory as a leaf, but the result of an operation, so that it may be overwritten."""

    @staticmethod
    def forward(_context: Any, leaf: Any) -> Any:
        return leaf.data

    @staticmethod
    def backward(_context: Any, gradient: Any) -> Any:
        return gradient


def tensor_specs(encoded: Any) -> dict[str, Sequence[str]]:
    """The dtype and the kind of each tensor that encoded arguments name."""
    if isinstance(encoded, dict) and "tensor" in encoded:
        return {encoded["tensor"][0]: encoded["tensor"][1:]}
    is_container = isinstance(encoded, (list, dict))
    items = encoded.values() if isinstance(encoded, dict) else encoded if is_container else ()
    return {name: spec for item in items for name, spec in tensor_specs(item).items()}


def restore(carried: Any, dtype_name: str, kind: str) -> Any:
    """The tensor as make_inputs gave it, except that one that requires a gradient is a leaf."""
    dtype = getattr(torch, dtype_name)
    tensor = carried.view(dtype) if dtype == torch.bool else carried.to(dtype)
    return tensor.requires_grad_(kind != "plain")


def decode(encoded: Any, tensors: Mapping[str, Any], device: Any) -> Any:
    if isinstance(encoded, list):
        return [decode(item, tensors, device) for item in encoded]
    if not isinstance(encoded, dict):
        return encoded
    ((kind, content),) = encoded.items()
    if kind == "tensor":
        return tensors[content[0]]
    if kind == "dtype":
        return getattr(torch, content)
    if kind == "device":
        return torch.device(device)
    items = decode(content, tensors, device)
    return tuple(items) if kind == "tuple" else dict(items)
