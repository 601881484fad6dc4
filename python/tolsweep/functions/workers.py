"""What a worker opens for a suite that has `make_inputs`: its kernel, or its reference."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

import torch

from ..worker import abi
from ..worker.arrays import TorchArrays
from ..worker.clock import clock
from ..worker.errors import Refused, Unsupported
from ..worker.kernel import Request
from ..worker.loading import find_callable
from .arguments import torch_name
from .declared import solve_declared
from .gradients import run_case
from .made import due_dtype, joined_upstream, make_operands, solve_operands
from .solved import Solved

_ALIGNMENT = 64  # of each tensor in a payload, as in runner/traced/exchange.c


class MadeKernel:
    """Takes the arguments that make_inputs gave, and a suite's `params` by keyword."""

    lacked_inputs = lacked_options = 0

    def __init__(self, request: Request, function: Callable[..., Any]) -> None:
        self.request = request
        self.function = function
        self.arrays = TorchArrays(request.device)
        self.taken_params = ["*"]
        self.needed_params: list[str] = []

    def run(self, call: abi.Call) -> None:
        inputs = self._by_name(self.request.inputs, call.inputs, call.input_count)
        outputs = self._by_name(self.request.outputs, call.outputs, call.output_count)
        operands = {name: self.arrays.wrap(view) for name, view in inputs.items()}
        operands["arguments"] = bytes(operands["arguments"].tolist())
        due = {name: view.shape for name, view in outputs.items()}
        self.arrays.wait()
        start = clock.now()
        results = run_case(self.function, operands, due, abi.params(call))
        self.arrays.wait()
        call.seconds = clock.now() - start
        for name, view in outputs.items():
            self.arrays.store(self._settle_dtype(call, name, view, results[name]), results[name])
        self.arrays.wait()

    @staticmethod
    def _by_name(names: list[str], address: int, count: int) -> dict[str, abi.View]:
        return {names[i]: view for i, view in enumerate(abi.views(address, count)) if view}

    def _settle_dtype(self, call: abi.Call, name: str, view: abi.View, result: Any) -> abi.View:
        """Integers are held as the reference's. The judge checks a float that is narrower."""
        given, due = torch_name(result.dtype), abi.DTYPES[view.dtype]
        if given == due or ("float" not in given and "float" not in due):
            return view
        is_alike = given in abi.DTYPES and "float" in given and "float" in due
        if not is_alike or result.itemsize > abi.SIZES[view.dtype]:
            raise Refused(f"output {name} is {given}; expected {due}, or the case's dtype")
        abi.set_output(call, self.request.outputs.index(name), True, abi.DTYPES.index(given))
        return view._replace(dtype=abi.DTYPES.index(given))


def _region(memory: Any, offset: int, dtype: Any, shape: Any) -> Any:
    size = torch.Size(shape).numel() * dtype.itemsize
    return memory[offset : offset + size].view(dtype).view(shape)


def _form(name: str, tensor: Any, dtype: Any) -> dict[str, Any]:
    return {"name": name, "dtype": torch_name(dtype), "shape": list(tensor.shape)}


class TracedReference:
    """Answers the requests of runner/traced/. It holds the solution of one case at a time."""

    lacked_inputs = lacked_options = 0

    def __init__(self, request: Request, function: Callable[..., Any]) -> None:
        self.request = request
        self.function = function
        self.arrays = TorchArrays("cpu")
        self.taken_params: list[str] = []
        self.needed_params: list[str] = []
        self._makers: dict[str, Callable[..., Any]] = {}
        self._parcel: list[Any] = []  # the tensors that the last answer described
        self._solved: Solved | None = None
        self._solved_number = -1
        self._has_card = False

    def run(self, call: abi.Call) -> None:
        views = [*abi.views(call.inputs, 2), *abi.views(call.outputs, 1)]
        text, payload, room = (view for view in views if view)
        request = json.loads(bytes(abi.memory(text.address, text.size)))
        handle = getattr(self, f"_{request['do']}")
        answer = handle(request, self.arrays.wrap(payload), self.arrays.wrap(room))
        if answer is not None:
            encoded = json.dumps(answer).encode() + b"\0"
            if len(encoded) > room.size:
                raise Refused("the case has too many tensors to describe")
            abi.memory(room.address, len(encoded))[:] = encoded

    def _device(self, request: Mapping[str, Any]) -> str:
        """Under "cuda", the rank's own card is the current one, as it is in a kernel's worker."""
        device: str = request["device"]
        if device == "cuda" and not self._has_card:
            TorchArrays(device)  # which refuses a torch that sees no card
            torch.cuda.set_device(self.request.local_rank % torch.cuda.device_count())
            self._has_card = True
        return device

    def _make(self, request: Mapping[str, Any], _payload: Any, _room: Any) -> Any:
        name = request["make_inputs"]
        if name not in self._makers:
            self._makers[name] = find_callable(name)
        self._solved = None
        operands = make_operands(self._makers[name], self.function, request, self._device(request))
        self._parcel = list(operands.values())
        return [
            _form(name, one, one.dtype) | {"strides": None if one.is_contiguous() else one.stride()}
            for name, one in operands.items()
        ]

    def _solve(self, request: Mapping[str, Any], payload: Any, _room: Any) -> Any:
        operands = {
            one["name"]: _region(payload, one["at"], getattr(torch, one["dtype"]), one["shape"])
            for one in request["inputs"]
        }
        operands = {name: tensor.clone() for name, tensor in operands.items()}
        storage = getattr(torch, request["dtype"])
        self._solved = None
        if "declared" in request:
            solved = solve_declared(self.function, operands, request["declared"])
        else:
            solved = solve_operands(self.function, operands, request, self._device(request))
        self._solved, self._solved_number = solved, request["number"]
        self._parcel = [value.double() for value in solved.values.values()]
        outputs = [
            _form(name, value, due_dtype(solved.dtypes[name], storage))
            for name, value in solved.values.items()
        ]
        answer = {"outputs": outputs, "is_estimated": bool(solved.estimated)}
        if solved.differentiated and "upstream" not in operands:
            self._parcel.append(joined_upstream(solved, storage))
            answer["upstream"] = _form("upstream", self._parcel[-1], storage)
        return answer

    def _fetch(self, _request: Mapping[str, Any], _payload: Any, room: Any) -> None:
        offset = 0
        for tensor in self._parcel:
            _region(room, offset, tensor.dtype, tensor.shape).copy_(tensor)
            offset += -(-tensor.numel() * tensor.itemsize // _ALIGNMENT) * _ALIGNMENT
        self._parcel = []

    def _held(self, request: Mapping[str, Any]) -> Solved:
        if self._solved is None or self._solved_number != request["number"]:
            raise Unsupported("another case has been solved since")
        return self._solved

    def _bounds(self, request: Mapping[str, Any], payload: Any, room: Any) -> None:
        indices = payload.view(torch.int64)
        rows = room.view(torch.float64).view(-1, len(indices))
        self._held(request).write_bounds(request, indices, rows)

    def _remarks(self, request: Mapping[str, Any], payload: Any, _room: Any) -> Any:
        return self._held(request).remarks(request, payload.view(torch.float64))
