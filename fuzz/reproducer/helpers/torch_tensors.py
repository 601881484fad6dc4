"""The tensors of a script that uses PyTorch."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .common import MARGIN, span, stored_bytes


def load(name: str, file: str, dtype: torch.dtype) -> torch.Tensor:
    return torch.frombuffer(stored_bytes(file, name), dtype=dtype)


def strided(t: torch.Tensor, strides: tuple[int, ...], offset: int = 0) -> torch.Tensor:
    """The same values with these strides, and NaN around them and in the gaps."""
    start = MARGIN + offset * t.element_size()
    end = start + max(span(t.shape, strides), 1) * t.element_size()
    memory = torch.full((end + MARGIN,), 255, dtype=torch.uint8, device=t.device)
    # By way of DLPack, its storage starts at its first element.
    view = torch.from_dlpack(memory[start:end]).view(t.dtype).as_strided_(t.shape, strides)
    own = tuple(slice(None if stride else 1) for stride in strides)
    view[own] = t[own]
    view.memory = memory
    return view


def memory_of(t: torch.Tensor) -> list[int]:
    """All the bytes in and around a tensor that `strided` made."""
    return t.memory.tolist()


def is_intact_around(t: torch.Tensor) -> bool:
    """Whether the margins and the gaps still hold their NaNs."""
    memory, size = t.memory.clone(), t.element_size()
    strides = [stride * size for stride in t.stride()]
    start = t.data_ptr() - t.memory.data_ptr() if t.numel() else 0
    memory.as_strided((*t.shape, size), (*strides, 1), start).fill_(255)
    return bool((memory == 255).all())


class GuardedAllocations(TorchDispatchMode):
    """Puts the tensors that a kernel makes between margins, with NaN in those that are `empty`."""

    def __init__(self) -> None:
        super().__init__()
        self.made: list[torch.Tensor] = []

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        is_new = all(value.alias_info is None for value in op._schema.returns)
        if not is_new or not isinstance(result, torch.Tensor):
            return result
        result = strided(result, result.stride())
        if "empty" in op.name():
            result.memory.fill_(255)
        self.made.append(result)
        return result
