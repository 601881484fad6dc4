"""The two PyTorch modes that see a model's calls. Neither changes what the model computes."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from ._capture_ops import ATEN, BACKWARD, FUNCTIONAL, Call, LeftOut, Translation
from ._sample import Sample

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


def _is_plain(tensor: Any) -> bool:
    is_ordinary = type(tensor) in (torch.Tensor, torch.nn.Parameter) and not tensor.is_meta
    return is_ordinary and tensor.layout == torch.strided and not tensor.is_nested


def _translate(translation: Translation, arguments: dict[str, Any]) -> Call:
    tensors = [value for value in arguments.values() if isinstance(value, torch.Tensor)]
    if not all(map(_is_plain, tensors)):
        raise LeftOut("on sparse, nested or subclassed tensors")
    if tensors[0].dtype not in _FLOATS:
        raise LeftOut("in other dtypes")
    wanted = inspect.signature(translation).parameters
    return translation(**{name: value for name, value in arguments.items() if name in wanted})


def _offer(sample: Sample | None, make: Callable[[], Call]) -> None:
    if sample is None:
        return
    try:
        with torch.no_grad():
            sample.offer(*make())
    except LeftOut as reason:
        sample.left_out[str(reason)] += 1


def _by_schema(op: Any, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    return {
        argument.name: args[i]
        if i < len(args)
        else kwargs.get(argument.name, argument.default_value)
        for i, argument in enumerate(op._schema.arguments)
    }


class Kernels(TorchDispatchMode):  # type: ignore[misc, unused-ignore]
    def __init__(self, samples: dict[str, Sample]) -> None:
        super().__init__()  # type: ignore[no-untyped-call, unused-ignore]
        self.samples = samples

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        row = ATEN.get(op.name().removeprefix("aten::"))
        if row:
            _offer(
                self.samples.get(row[0]), lambda: _translate(row[1], _by_schema(op, args, kwargs))
            )
        elif torch.is_inference_mode_enabled() and op.has_kernel_for_dispatch_key(_COMPOSITE):
            # With no autograd, `linear` and its like arrive whole, and hide the kernels inside.
            with self:
                return op._op_dk(_COMPOSITE, *args, **kwargs)
        return op(*args, **kwargs)


class Functions(TorchFunctionMode):  # type: ignore[misc, unused-ignore]
    def __init__(self, samples: dict[str, Sample]) -> None:
        super().__init__()  # type: ignore[no-untyped-call, unused-ignore]
        self.samples = samples
        functional = torch.nn.functional
        self.names = {getattr(functional, n): n for n in FUNCTIONAL if hasattr(functional, n)}

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **(kwargs or {}))
        if function in self.names:
            bound = inspect.signature(function).bind(*args, **(kwargs or {}))
            bound.apply_defaults()
            self._note(self.names[function], bound.arguments, result)
        return result

    def _note(self, name: str, arguments: dict[str, Any], result: Any) -> None:
        op, translation = FUNCTIONAL[name]
        dtype = result.dtype  # autocast may have converted the input

        def forward() -> Call:
            return _translate(translation, {**arguments, "input": arguments["input"].to(dtype)})

        _offer(self.samples.get(op), forward)
        if name in BACKWARD and result.requires_grad:
            result.register_hook(partial(self._note_backward, name, forward))

    def _note_backward(self, name: str, forward: Callable[[], Call], gradient: Any) -> None:
        op, translation = BACKWARD[name]
        if gradient is not None:
            _offer(self.samples.get(op), lambda: translation(forward(), gradient))
