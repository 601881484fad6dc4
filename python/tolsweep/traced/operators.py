"""What the recorder needs to know about each of PyTorch's operators, worked out once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import torch
from torch._decomp import decomposition_table

from .decompositions import DECOMPOSITIONS
from .rounding import is_continuous
from .rules import RULES

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd

# The first shares memory though its schema hides that. The others change the size of an element,
# or its meaning, so they are recorded as copies.
_HIDDEN_VIEWS = ("aten._unsafe_view", "aten.unsafe_split", "aten.unsafe_split_with_sizes")
COPIED_VIEWS = ("aten.view_as_real", "aten.view_as_complex", "aten._conj", "aten._neg_view")


class Operator(NamedTuple):
    name: str
    is_view: bool
    is_random: bool
    changes_shape: bool  # in place, as squeeze_ does
    changes_first: bool
    outs: tuple[str, ...]  # the names of its out= arguments
    is_mutable: bool
    decomposition: Callable[..., Any] | None


def _writes(argument: Any) -> bool:
    return bool(argument.alias_info and argument.alias_info.is_write)


def _decomposition_of(op: Any, name: str) -> Callable[..., Any] | None:
    if name in DECOMPOSITIONS:
        return DECOMPOSITIONS[name]
    if op.namespace == "prims":
        return getattr(op, "impl_aten", None)
    if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), _COMPOSITE):
        return partial(op._op_dk, _COMPOSITE)
    return None if name in RULES else decomposition_table.get(op)


@cache
def operator_of(op: Any) -> Operator:
    name = str(op.overloadpacket)
    arguments = op._schema.arguments
    decomposition = _decomposition_of(op, name) if op.namespace != "prim" else None
    is_composite = isinstance(decomposition, partial) or op.namespace == "prims"
    is_view = (op.is_view and not is_composite) or name in _HIDDEN_VIEWS
    return Operator(
        name=name,
        is_view=is_view and name not in COPIED_VIEWS,
        is_random=torch.Tag.nondeterministic_seeded in op.tags and not is_composite,
        changes_shape=torch.Tag.inplace_view in op.tags,
        changes_first=name.endswith("_") and bool(arguments) and _writes(arguments[0]),
        outs=tuple(a.name for a in arguments if a.kwarg_only and _writes(a)),
        is_mutable=op._schema.is_mutable,
        decomposition=None if is_view else decomposition,
    )


def _signature(op: Any) -> list[str]:
    skipped = ("dtype", "layout", "device", "pin_memory", "memory_format")
    kept = [a for a in op._schema.arguments if not (a.kwarg_only and _writes(a))]
    return [str(a.type) for a in kept if a.name not in skipped]


@cache
def pure_form_of(op: Any) -> Any:
    """The overload that returns what an in-place or out= one writes, or None."""
    name = op.overloadpacket.__name__
    name = name.replace("__i", "__", 1) if name.startswith("__i") else name.removesuffix("_")
    packet = getattr(getattr(torch.ops, op.namespace), name, None)
    for overload in packet.overloads() if packet else ():
        form = getattr(packet, overload)
        if not form._schema.is_mutable and _signature(form) == _signature(op):
            return form
    return None


def _promote(a: torch.dtype, b: torch.dtype) -> torch.dtype:
    if a == b:
        return a
    # PyTorch promotes no fp8, and the few ops that mix it with another dtype return the other.
    if min(a.itemsize, b.itemsize) == 1:
        return a if a.itemsize > b.itemsize else b
    return torch.promote_types(a, b)


def nominal_dtype(tensors: Sequence[torch.Tensor]) -> torch.dtype:
    """The dtype of an op's float results, by PyTorch's rule that a 0-d tensor yields to others."""
    floats = [tensor for tensor in tensors if is_continuous(tensor.dtype)]
    if len(floats) == 1:
        return floats[0].dtype
    dtypes = [t.dtype for t in floats if t.dim()] or [t.dtype for t in floats]
    return reduce(_promote, dtypes) if dtypes else torch.get_default_dtype()
