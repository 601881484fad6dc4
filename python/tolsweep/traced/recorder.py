"""Runs each op of a reference in fp64, and writes it on a tape."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from . import casts
from .operators import COPIED_VIEWS, Operator, nominal_dtype, operator_of, pure_form_of
from .rounding import is_continuous, is_fp8, widened
from .rules import UNINITIALISED
from .shadow import Shadow
from .source import UNKNOWN_LINE, Line, Untraceable, refusal, running_line
from .tape import Kind, Leaf, Slot, Step, Tape, as_list, substitute, substitute_named

aten = torch.ops.aten


def _is_default_float(result: Any) -> bool:
    return isinstance(result, torch.Tensor) and result.dtype != widened(result.dtype)


def _in_double(op: Callable[..., Any]) -> Callable[..., Any]:
    """An op on integers, or on nothing, gives floats of the default dtype."""

    def run(*args: Any, **kwargs: Any) -> Any:
        if any(argument.name == "dtype" for argument in op._schema.arguments):  # type: ignore[attr-defined]
            return op(*args, **{**kwargs, "dtype": torch.float64})
        return op(*substitute(args, torch.Tensor, torch.Tensor.double), **kwargs)

    return run


def _is_count(x: torch.Tensor) -> bool:
    """Whether it is one small whole number, as a sum over a mask or an optimiser's step is."""
    if x.numel() != 1 or not x.is_floating_point():
        return False
    with torch._C._DisableTorchDispatch():
        return float(x).is_integer() and 0 < float(x) < 2**24


def _copy_of(op: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: op(x).clone()


class Recorder(TorchDispatchMode):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.tape = Tape()
        self.line = UNKNOWN_LINE
        self.refused: Untraceable | None = None  # kept, since a reference may catch it
        self._is_backward = False
        self._parents: list[tuple[Any, str, torch.dtype]] = []  # the ops being decomposed
        self._forward_lines: dict[int, Line] = {}  # by the number of autograd's node
        self._adopted: dict[int, tuple[torch.Tensor, Shadow]] = {}
        self._leaves: dict[Slot, Leaf] = {}
        self._read_only: set[Slot] = set()
        self._input_dtypes: set[torch.dtype] = set()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise the first op imports PyTorch's compiler, which takes seconds."""
        return False

    def refuse(self, cause: str) -> Untraceable:
        self.refused = refusal(self.line, cause)
        return self.refused

    def add_input(self, tensor: torch.Tensor) -> Shadow:
        self._input_dtypes.add(tensor.dtype)
        return self._add_leaf(tensor)

    def _add_leaf(self, tensor: torch.Tensor, is_literal: bool = False) -> Shadow:
        if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
            raise self.refuse("uses a sparse, quantised or nested tensor. Make it a dense one")
        origin = (tensor.tape, tensor.slot) if isinstance(tensor, Shadow) else None
        with torch._C._DisableTorchDispatch():
            real = tensor.payload if isinstance(tensor, Shadow) else tensor.detach()
            leaf = Leaf(real.to(widened(real.dtype), copy=True), is_literal, origin)
        slot = Slot(tensor.shape, tensor.dtype)
        self._leaves[slot] = leaf
        self._append(Kind.LEAF, "input", torch.clone, [leaf], {}, [], [slot], tensor.dtype)
        return Shadow.of(leaf.value, slot, self.tape)

    def shadow_of(self, tensor: torch.Tensor) -> Shadow:
        """A tensor from outside the run is copied, so the reference cannot change the real one."""
        if isinstance(tensor, Shadow) and tensor.tape is self.tape:
            return tensor
        if id(tensor) not in self._adopted:
            self._adopted[id(tensor)] = tensor, self._add_leaf(tensor)
        return self._adopted[id(tensor)][1]

    def escape(self, tensor: torch.Tensor) -> torch.Tensor:
        """Notes that Python reads a tensor's values, and returns them."""
        shadow = self.shadow_of(tensor)
        slots = [shadow.slot]
        name = "count" if _is_count(shadow.payload) else "item"
        self._append(Kind.ESCAPE, name, torch.clone, slots, {}, slots, [], shadow.dtype)
        return shadow.payload

    def locate(self) -> None:
        """A step of the backward takes the line of the forward op that it differentiates."""
        node = torch._C._current_autograd_node()
        self._is_backward = node is not None
        is_python = node is None or isinstance(node, torch.autograd.function.BackwardCFunction)
        self.line = running_line() if is_python else UNKNOWN_LINE
        if node is None:
            self._forward_lines.setdefault(torch.autograd._get_sequence_nr() - 1, self.line)
        elif self.line is UNKNOWN_LINE:
            self.line = self._forward_lines.get(node._sequence_nr(), UNKNOWN_LINE)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not self._parents:
            self.locate()
        return self._dispatch(op, args, kwargs or {})

    def _dispatch(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if op in _SPECIAL:
            return _SPECIAL[op](self, *args, **kwargs)
        if op in _SOFTMAXES and args[2]:
            return self._widening_softmax(op, *args[:2])
        if op in _SOFTMAX_BACKWARDS and args[3] != args[0].dtype:
            return self._narrowing_softmax_backward(op, *args)
        operator = operator_of(op)
        if operator.is_random and not _is_switched_off(op, args):
            raise self.refuse(
                f"draws random numbers in {operator.name}, so it has no one answer. "
                "Pass the random values as an input, or turn dropout off"
            )
        if operator.name.startswith("aten._foreach_"):
            return self._for_each(operator, args, kwargs)
        if operator.is_mutable and (operator.changes_first or operator.outs):
            return self._mutate(op, operator, args, kwargs)
        if operator.decomposition and all(op is not parent[0] for parent in self._parents):
            result = self._decompose(op, operator, args, kwargs)
            if result is not NotImplemented:
                return result
        if operator.is_mutable:
            raise self.refuse(f"calls {operator.name}, whose writes cannot be followed")
        kind = Kind.VIEW if operator.is_view else Kind.COMPUTE
        if operator.name in COPIED_VIEWS:
            return self._read_only_copy(self._run(kind, operator.name, _copy_of(op), args, kwargs))
        return self._run(kind, operator.name, op, args, kwargs)

    def _decompose(self, op: Any, operator: Operator, args: Any, kwargs: dict[str, Any]) -> Any:
        tensors: list[torch.Tensor] = []
        substitute(args, torch.Tensor, tensors.append)
        self._parents.append((op, operator.name, nominal_dtype(tensors)))
        try:
            with self:
                assert operator.decomposition
                result = operator.decomposition(*args, **kwargs)
                if op.is_view or result is NotImplemented:
                    return result
                # A decomposition may hand back its argument, where the op would have made a copy.
                roots = {self.shadow_of(tensor).slot.root for tensor in tensors}
                [fresh] = substitute(
                    [result], Shadow, lambda x: x.clone() if x.slot.root in roots else x
                )
                return tuple(fresh) if isinstance(result, tuple) else fresh
        finally:
            self._parents.pop()

    def _run(
        self,
        kind: Kind,
        name: str,
        op: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        dtype: torch.dtype | None = None,
    ) -> Any:
        shadows: list[Shadow] = []
        stated: list[torch.dtype] = []

        def slot_of(value: Any) -> Any:
            if isinstance(value, torch.dtype):
                stated.append(value)
                return value if name.startswith("tolsweep.") else widened(value)
            shadows.append(self.shadow_of(value))
            return shadows[-1].slot

        slots = substitute(args, _TENSOR_OR_DTYPE, slot_of)
        named = substitute_named(kwargs, _TENSOR_OR_DTYPE, slot_of)
        payloads = {shadow.slot: shadow.payload for shadow in shadows}
        op, result = self._evaluate(name, op, slots, named, payloads)
        if dtype is None:
            dtype = stated[-1] if stated else nominal_dtype(shadows)
        base = shadows[0].slot.root if kind is Kind.VIEW else None
        values = as_list(result)
        results = [_slot_for(value, dtype, base) for value in values]
        if not any(results):
            for shadow in shadows if result is not None else ():
                self.escape(shadow)
            return result
        self._append(kind, name, op, slots, named, list(payloads), results, dtype)
        made = [Shadow.of(v, s, self.tape) if s else v for v, s in zip(values, results)]
        return type(result)(made) if isinstance(result, (list, tuple)) else made[0]

    def _evaluate(
        self, name: str, op: Any, slots: Any, named: Any, payloads: dict[Slot, torch.Tensor]
    ) -> tuple[Callable[..., Any], Any]:
        """Returns the form of the op that works in fp64, and its result."""
        args = substitute(slots, Slot, payloads.__getitem__)
        kwargs = substitute_named(named, Slot, payloads.__getitem__)
        result = op(*args, **kwargs)
        if name.startswith("aten.") and _is_default_float(result):
            op = _in_double(op)
            result = op(*args, **kwargs)
        if any(map(_is_default_float, as_list(result))):
            raise self.refuse(f"calls {name}, which does not work in fp64")
        if isinstance(result, torch.Tensor) and result.layout != torch.strided:
            raise self.refuse(f"makes a sparse tensor in {name}. Use a dense one")
        if name in UNINITIALISED:
            result.fill_(torch.nan if is_continuous(result.dtype) else 0)
        return op, result

    def _append(
        self,
        kind: Kind,
        name: str,
        op: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        reads: list[Slot],
        results: list[Slot | None],
        dtype: torch.dtype,
    ) -> None:
        step = Step(kind, name, op, args, kwargs, reads, results, dtype, self.line)
        step.is_backward = self._is_backward
        if self._parents:
            _, step.parent, step.dtype = self._parents[0]
        self.tape.steps.append(step)

    def _mutate(self, op: Any, operator: Operator, args: Any, kwargs: dict[str, Any]) -> Any:
        pure = pure_form_of(op)
        if pure is None or (operator.changes_shape and not operator_of(pure).is_view):
            raise self.refuse(f"calls {operator.name}, whose writes cannot be followed")
        targets = [kwargs[name] for name in operator.outs] or [args[0]]
        rest = {name: value for name, value in kwargs.items() if name not in operator.outs}
        for target, result in zip(targets, as_list(self._dispatch(pure, args, rest))):
            if operator.changes_shape:
                self.shadow_of(target).become(result)
            elif target.shape != result.shape and operator.outs:
                raise self.refuse(f"gives {operator.name} an out= tensor of the wrong shape")
            else:
                self._write(target, result)
        return targets[0] if len(targets) == 1 else tuple(targets)

    def _for_each(self, operator: Operator, args: Any, kwargs: dict[str, Any]) -> Any:
        op = getattr(aten, operator.name.removeprefix("aten._foreach_"))
        results = []
        with self:
            for i in range(len(args[0])):
                each = [arg[i] if isinstance(arg, (list, tuple)) else arg for arg in args]
                named = {"value": each.pop()} if "addc" in operator.name and each[3:] else {}
                results.append(op(*each, **named, **kwargs))
        return None if operator.is_mutable else results

    def _write(self, target: torch.Tensor, source: Any, non_blocking: bool = False) -> torch.Tensor:
        to = self.shadow_of(target)
        if not isinstance(source, torch.Tensor):
            return self._fill(target, source)
        value = self.shadow_of(source)
        if value.dtype != to.dtype:
            value = self._cast(value, dtype=to.dtype)
        root = to.slot.root
        if root in self._read_only:
            raise self.refuse("writes through a view that has another dtype")
        if root in self._leaves and root not in self.tape.written:
            self._leaves[root].value = self._leaves[root].value.clone()
        self.tape.written.add(root)
        to.payload.copy_(value.payload)
        slots = [to.slot, value.slot]
        self._append(Kind.WRITE, "aten.copy_", aten.copy_, slots, {}, slots, [], to.dtype)
        return target

    def _fill(self, target: torch.Tensor, value: Any = 0) -> torch.Tensor:
        if not isinstance(value, torch.Tensor):
            options = {"dtype": target.dtype, "device": target.device}
            value = self._dispatch(aten.scalar_tensor.default, [value], options)
        return self._write(target, value)

    def _cast(self, x: torch.Tensor, **options: Any) -> Any:
        dtype = options.get("dtype") or x.dtype
        options = {**options, "dtype": dtype}
        # A cast to the inputs' own fp8 only stores a value. A cast to any other is a quantiser.
        if is_fp8(dtype) and dtype != x.dtype and dtype not in self._input_dtypes:
            x = self._run(Kind.COMPUTE, "tolsweep.quantise", casts.quantise, [x, dtype], {})
        return self._run(Kind.COMPUTE, "aten._to_copy", aten._to_copy.default, [x], options)

    def _widening_softmax(self, op: Any, x: torch.Tensor, dim: int) -> Any:
        """CUDA fuses the cast from f16 into the op. It is a step of its own, as on a CPU."""
        return self._dispatch(op, [self._cast(x, dtype=torch.float32), dim, False], {})

    def _narrowing_softmax_backward(
        self, op: Any, dy: torch.Tensor, y: torch.Tensor, dim: int, dtype: torch.dtype
    ) -> Any:
        return self._cast(self._dispatch(op, [dy, y, dim, dy.dtype], {}), dtype=dtype)

    def _reinterpret(self, x: torch.Tensor, dtype: torch.dtype) -> Any:
        if dtype == x.dtype:
            return self._dispatch(aten.alias.default, [x], {})
        args = [x, x.dtype, dtype]
        copy = self._run(Kind.COMPUTE, "tolsweep.reinterpret", casts.reinterpret, args, {})
        return self._read_only_copy(copy)

    def _read_only_copy(self, copy: Shadow) -> Shadow:
        self._read_only.add(copy.slot)
        return copy

    def _literal(self, x: torch.Tensor) -> torch.Tensor:
        return x if isinstance(x, Shadow) else self._add_leaf(x, is_literal=True)


_TENSOR_OR_DTYPE: Any = (torch.Tensor, torch.dtype)

_SOFTMAXES = (aten._softmax.default, aten._log_softmax.default)
_SOFTMAX_BACKWARDS = (aten._softmax_backward_data.default, aten._log_softmax_backward_data.default)

_SPECIAL: dict[Any, Callable[..., Any]] = {
    aten._to_copy.default: Recorder._cast,
    aten.copy_.default: Recorder._write,
    aten.fill_.Scalar: Recorder._fill,
    aten.fill_.Tensor: Recorder._fill,
    aten.zero_.default: Recorder._fill,
    aten.view.dtype: Recorder._reinterpret,
    aten.lift_fresh.default: Recorder._literal,
    aten.detach_.default: lambda recorder, x: x,
}


def _slot_for(value: Any, dtype: torch.dtype, base: Slot | None) -> Slot | None:
    if not isinstance(value, torch.Tensor):
        return None
    if not is_continuous(value.dtype):
        dtype = value.dtype
    elif value.is_complex() != dtype.is_complex:
        dtype = dtype.to_real() if dtype.is_complex else torch.promote_types(dtype, torch.cfloat)
    return Slot(value.shape, dtype, base)


def _is_switched_off(op: Any, args: Sequence[Any]) -> bool:
    """Whether a random op is told that it is not training, or that it drops nothing."""
    given = dict(zip((argument.name for argument in op._schema.arguments), args))
    return given.get("train") is False or (op is aten.native_dropout.default and given["p"] == 0)
