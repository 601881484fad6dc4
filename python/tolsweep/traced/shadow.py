"""The tensor that a reference sees: it reports its nominal dtype, and holds fp64 values."""

from __future__ import annotations

from typing import Any

import torch

from .tape import Slot, Tape, substitute, substitute_named


class Shadow(torch.Tensor):  # type: ignore[misc, unused-ignore]
    payload: torch.Tensor
    slot: Slot
    tape: Tape

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def of(payload: torch.Tensor, slot: Slot, tape: Tape) -> Shadow:
        shadow: Shadow = torch.Tensor._make_wrapper_subclass(
            Shadow,
            payload.shape,
            strides=payload.stride(),
            storage_offset=payload.storage_offset(),
            dtype=slot.dtype,
            device=payload.device,
        )
        shadow.payload, shadow.slot, shadow.tape = payload, slot, tape
        return shadow

    def become(self, view: Shadow) -> None:
        """Takes on the shape of one of its own views, as squeeze_ and its like do."""
        self.payload, self.slot = view.payload, view.slot
        with torch._C._DisableTorchDispatch():
            torch.ops.aten.as_strided_(self, view.shape, view.stride(), view.storage_offset())

    def rounded(self) -> torch.Tensor:
        return self.payload.to(self.dtype)

    def __repr__(self) -> str:
        with torch._C._DisableTorchDispatch():
            return repr(self.rounded())

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """The recorder takes every op of a run, so only a shadow that a reference has cached comes
        here. It then acts as the tensor that it stands for."""
        named = substitute_named(kwargs or {}, Shadow, Shadow.rounded)
        return func(*substitute(args, Shadow, Shadow.rounded), **named)
