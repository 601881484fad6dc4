"""Turns the object in a .pt file into named tensors and metadata. Nested dicts, lists and objects
give names with dots: "inputs.x", "grads.0"."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from .contents import Contents, Refusal
from .placeholder import Placeholder, as_array

_DEEPEST = 16
_MOST_VALUES = 200_000  # counting each use of a shared one
_LONGEST_LIST = 4096
_LARGEST_EXPANSION = 2**31  # a stride of 0 lets a small file describe any number of bytes
_SCALARS = (bool, int, float, str, type(None), torch.dtype, torch.device, torch.layout)


def _why_unusable(tensor: Any, size: int) -> str | None:
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized:
        return "it is sparse, nested or quantised; save it as an ordinary dense tensor"
    if tensor.is_meta:
        return "it is on the meta device, and has no values"
    if size > tensor.untyped_storage().nbytes() + _LARGEST_EXPANSION:
        return f"it is a view that expands to {size:,} bytes"
    return None


def _add_tensor(contents: Contents, name: str, tensor: Any) -> None:
    dtype = str(tensor.dtype).removeprefix("torch.")
    size = tensor.numel() * tensor.element_size()
    why = _why_unusable(tensor, size)
    if why:
        contents.add_unusable(name, why)
    elif contents.accepts(name, dtype, size):
        dense = tensor.detach().resolve_neg().contiguous()
        # torch need not have numpy, and has no buffer of its own to offer.
        data: Any = (ctypes.c_ubyte * size).from_address(dense.data_ptr())
        data.owner = dense
        contents.add_tensor(name, dtype, dense.shape, memoryview(data) if size else b"")


def _is_plain_list(value: Any) -> bool:
    is_list = isinstance(value, (list, tuple, set))
    return is_list and all(isinstance(item, _SCALARS) for item in value)


def _children(value: Any) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(value, Placeholder):
        attributes = value.attributes()
        if attributes is not None:
            return attributes.items()
        # A named tuple is made from its items.
        has_tensor = any(isinstance(item, torch.Tensor) for item in value.arguments)
        return enumerate(value.arguments) if has_tensor else None
    if isinstance(value, (list, tuple)) and len(value) <= _LONGEST_LIST:
        return None if _is_plain_list(value) else enumerate(value)
    return value.items() if isinstance(value, dict) else None


def _walk(name: str, value: Any, parents: tuple[int, ...]) -> Iterator[tuple[str, Any] | None]:
    """Gives each leaf, and None for each container, so that the caller can count both."""
    children = _children(value) if id(value) not in parents and len(parents) < _DEEPEST else None
    yield (name or "0", value) if children is None else None
    for key, child in children or ():
        part = str(key)[:200] if isinstance(key, _SCALARS) else type(key).__name__
        yield from _walk(f"{name}.{part}" if name else part, child, (*parents, id(value)))


def _add_leaf(contents: Contents, name: str, value: Any) -> None:
    array = as_array(value) if isinstance(value, Placeholder) else None
    if array is not None:
        from .npz import add_array

        add_array(contents, name, array)
    elif isinstance(value, torch.Tensor):
        _add_tensor(contents, name, value)
    elif isinstance(value, _SCALARS):
        contents.add_setting(name, value)
    elif isinstance(value, (list, tuple, set)) and len(value) > _LONGEST_LIST:
        contents.add_unusable(name, f"it is a list of {len(value):,} items; save it as a tensor")
    elif _is_plain_list(value):
        if value or not isinstance(value, set):
            contents.add_setting(name, list(value))
    else:
        kind = value.name if isinstance(value, Placeholder) else type(value).__name__
        contents.add_unusable(name, f"it is a {kind:.100}, and tolsweep never runs a file's code")


def flatten(root: Any, contents: Contents) -> None:
    for count, leaf in enumerate(_walk("", root, ())):
        if count == _MOST_VALUES:
            raise Refusal(f"it holds over {count:,} values; save a plain dict of the op's tensors")
        if leaf:
            _add_leaf(contents, *leaf)
