"""The parameters and buffers of the nn.Modules in a check, as further inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from ..worker.errors import Refused
from .structure import as_word


def _module_of(function: Any) -> Any:
    owner = getattr(function, "__self__", function)  # a bound method stands for its module
    return owner if isinstance(owner, torch.nn.Module) else None


def _state(module: Any) -> dict[str, Any]:
    parameters = module.named_parameters(remove_duplicate=False)
    return dict([*parameters, *module.named_buffers(remove_duplicate=False)])


def _twins(kernel: Any, reference: Any) -> dict[int, Any]:
    """For each of the reference's tensors, by its id, the kernel's that stands for it."""
    ours, theirs = _state(kernel), _state(reference)
    twins = {
        id(tensor): ours[name]
        for name, tensor in theirs.items()
        if name in ours and ours[name].shape == tensor.shape
    }
    lone = [one for one in reference.parameters() if id(one) not in twins]
    paired = {id(one) for one in twins.values()}
    spare = [one for one in kernel.parameters() if id(one) not in paired]
    for parameter in lone:
        # Parameters of other names are told by their values.
        equal = (one for one in spare if torch.equal(one, parameter.to(one)))
        twins[id(parameter)] = twin = next(equal, None)
        spare = [one for one in spare if one is not twin]
    if spare or any(twin is None for twin in twins.values()):
        raise Refused(
            f"the kernel's parameters ({', '.join(dict(kernel.named_parameters()))}) cannot be "
            f"paired with the reference's ({', '.join(dict(reference.named_parameters()))}). Give "
            "them the same names and shapes, or write the reference as a function of the kernel's"
        )
    return twins


class _Holder(torch.nn.Module):  # type: ignore[misc]
    """Lets functional_call swap the state of several modules at once."""

    def __init__(self, modules: Sequence[Any]) -> None:
        super().__init__()
        self.held = torch.nn.ModuleList(modules)

    def forward(self, call: Callable[[], Any]) -> Any:
        return call()


class Modules:
    """Where both sides are modules, the kernel's values are the inputs of both."""

    def __init__(self, kernel: Any, reference: Any, arguments: Sequence[tuple[str, Any]]) -> None:
        ours, theirs = _module_of(kernel), _module_of(reference)
        self.owner = ours if ours is not None else theirs
        self.owner_name = "kernel" if ours is not None else "reference"
        owners = [("", self.owner)]
        owners += [(f"{name}_", _module_of(value)) for name, value in arguments]
        owners = [(prefix, module) for prefix, module in owners if module is not None]
        self.arguments = [
            (as_word(prefix + name), tensor)
            for prefix, module in owners
            for name, tensor in _state(module).items()
        ]
        are_two = ours is not None and theirs is not None and ours is not theirs
        self._twins = _twins(ours, theirs) if are_two else {}
        self._holder = _Holder([*(module for _, module in owners), *([theirs] if are_two else [])])

    def call_with(self, stand_ins: Mapping[int, Any], call: Callable[[], Any]) -> Any:
        """Makes a call while each tensor of the modules is the stand-in that its id names."""
        swapped = {}
        for name, tensor in _state(self._holder).items():
            source = id(self._twins.get(id(tensor), tensor))
            if source in stand_ins:
                swapped[name] = stand_ins[source].to(tensor.dtype)
            else:
                swapped[name] = tensor.detach().clone()
        if not swapped:
            return call()
        return torch.func.functional_call(self._holder, swapped, (call,), tie_weights=False)

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Undoes what a call does to the modules' own tensors, such as running statistics."""
        tensors = list(_state(self._holder).values())
        copies = [tensor.detach().clone() for tensor in tensors]
        try:
            yield
        finally:
            for position, tensor in enumerate(tensors):
                tensor.data.copy_(copies[position])
