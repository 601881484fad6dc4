"""Judges any kernel against a plain PyTorch reference, forward and backward."""

from __future__ import annotations

import ctypes
import io
import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ._assertion import DEFAULT_ALLOWED, case_path, passes, warnings_of
from ._check_report import report
from ._command import Error
from ._judge import Judgement, Precision, judgement_of, precision_words
from ._library import INPUT, Operand, session
from ._tensors import dense
from .functions.arguments import CARRIED_FLOATS, Computed, torch_name
from .functions.gradients import UPDATED, check_shapes, gradients_of
from .functions.modules import Modules
from .functions.solved import Solved, normal_upstream
from .functions.structure import inputs_in, named_arguments, outputs_in, with_tensors
from .worker.abi import memory
from .worker.errors import Refused, Unsupported
from .worker.triton_interpreter import NO_BF16, triton_is_interpreted

_GRAVEST_FIRST = ("bug", "suspect", "unjudged", "imprecise", "ok")
_NARROWEST_FIRST = (torch.bfloat16, torch.float16, torch.float32, torch.float64)
_MOST_AXES = 8
_MOST_INPUTS = 8  # that the judge looks at, to tell whether the inputs are noise
_UPSTREAM_SEED = 0x70155EE9  # unlike any that a test uses for its inputs


class _Call:
    """The arguments that both functions get, with their tensors by name."""

    def __init__(self, kernel: Any, reference: Any, args: Any, kwargs: Any) -> None:
        self.args = (args,) if isinstance(args, torch.Tensor) else tuple(args)
        self.kwargs = dict(kwargs or {})
        arguments = named_arguments(reference, self.args, self.kwargs)
        self.modules = Modules(kernel, reference, arguments)
        self.passed = inputs_in(arguments)
        self.inputs = inputs_in([*arguments, *self.modules.arguments])

    def storage(self) -> Any:
        """The narrowest float dtype among the inputs, fp8 aside."""
        dtypes = {tensor.dtype for tensor in self.inputs.values()}
        return next((dtype for dtype in _NARROWEST_FIRST if dtype in dtypes), torch.float32)

    def apply(self, function: Callable[..., Any], tensors: Mapping[str, Any]) -> Any:
        stand_ins = {id(self.inputs[name]): tensor for name, tensor in tensors.items()}
        args, kwargs = with_tensors((self.args, self.kwargs), lambda one: stand_ins[id(one)])
        return function(*args, **kwargs)


def _solve(reference: Callable[..., Any], call: _Call, storage: Any) -> Solved:
    def run(tensors: dict[str, Any]) -> Any:
        tensors |= {name: tensors[name].clone() for name, one in call.passed.items() if one.grad_fn}
        stand_ins = {id(call.inputs[name]): tensor for name, tensor in tensors.items()}
        return call.modules.call_with(stand_ins, lambda: call.apply(reference, tensors))

    inputs = {
        name: one.detach().requires_grad_(one.requires_grad) for name, one in call.inputs.items()
    }
    devices = [tensor.device for tensor in inputs.values() if tensor.dim()]
    upstream = normal_upstream(_UPSTREAM_SEED, storage, devices[0] if devices else "cpu")
    return Solved(run, inputs, upstream)


def _copies(tensors: Mapping[str, Any]) -> dict[str, Any]:
    """With the same strides and offsets, and sharing memory as the originals do."""
    storages: dict[Any, Any] = {}
    copies = {}
    for name, tensor in tensors.items():
        storage = tensor.untyped_storage()
        key = (tensor.device, storage.data_ptr())
        if key not in storages:
            storages[key] = storage.clone()
        empty = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        copy = empty.set_(storages[key], tensor.storage_offset(), tensor.shape, tensor.stride())
        copies[name] = copy.requires_grad_(tensor.requires_grad)
    return copies


def _run_kernel(kernel: Callable[..., Any], call: _Call, solved: Solved) -> dict[str, Any]:
    leaves = call.inputs | _copies(call.passed)
    given = leaves | {n: Computed.apply(leaves[n]) for n, one in call.passed.items() if one.grad_fn}
    with call.modules.restored():
        outputs = outputs_in(call.apply(kernel, given))
        check_shapes(outputs, solved.shapes)
        made = outputs | {UPDATED + name: given[name] for name in solved.updated}
        # The backward pass may overwrite what the forward pass returned or was given.
        results = {name: made[name].detach().clone() for name in solved.values if name in made}
        differentiated = {name: leaves[name] for name in solved.differentiated}
        return results | gradients_of(outputs, solved.upstream, differentiated)


def _check_dtype(name: str, dtype: Any, nominal: Any, storage: Any) -> None:
    """An output is judged in its own dtype, so one that is too coarse would hide any error."""
    if dtype.is_complex or (dtype.is_floating_point and torch_name(dtype) not in CARRIED_FLOATS):
        raise Refused(f"{name} is {dtype}, which tolsweep cannot judge")
    is_fine = dtype.itemsize > storage.itemsize or dtype in (nominal, storage)
    if dtype.is_floating_point != nominal.is_floating_point or (
        dtype.is_floating_point and not is_fine
    ):
        raise Refused(f"the kernel's {name} is {dtype}, and the reference's {nominal}")


def _few_axes(tensor: Any) -> Any:
    return tensor.flatten(0, -2) if tensor.dim() > _MOST_AXES else tensor


def _wrap(address: int, size: int, dtype: Any) -> Any:
    return torch.frombuffer(memory(address, size), dtype=dtype) if size else torch.empty(0)


def _answer(solved: Solved, text: bytes, payload: tuple[int, int], room: tuple[int, int]) -> None:
    request = json.loads(text)
    if request["do"] == "bounds":
        indices = _wrap(*payload, torch.int64)
        solved.write_bounds(request, indices, _wrap(*room, torch.float64).view(-1, len(indices)))
    else:
        remarks = json.dumps(solved.remarks(request, _wrap(*payload, torch.float64))).encode()
        ctypes.memmove(room[0], remarks[: room[1] - 1] + b"\0", min(len(remarks) + 1, room[1]))


def _with_outputs(excuse: dict[str, Any], parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Each output is judged apart, so a precision may explain only some of them."""
    names = [part["outputs"][0]["name"] for part in parts if excuse in part["undeclared"]]
    return excuse | {"outputs": names}


def _judge(
    call: _Call, solved: Solved, results: Mapping[str, Any], storage: Any, words: Sequence[str]
) -> Judgement:
    floats = [one for one in call.inputs.values() if torch_name(one.dtype) in CARRIED_FLOATS]
    inputs = [Operand("input", INPUT, dense(_few_axes(one))) for one in floats[:_MOST_INPUTS]]
    words = [*words, f"--option=dtype={torch_name(storage)}", "--explain"]
    parts = []
    for name, value in solved.values.items():
        _check_dtype(name, results[name].dtype, solved.dtypes[name], storage)
        actual, exact = dense(_few_axes(results[name])), dense(_few_axes(value.double()))
        operands = [*inputs, Operand(name, 0, actual), Operand(name, 1, exact)]
        with session(None) as library:
            text = library.check(words, operands, lambda *asked: _answer(solved, *asked))
        parts.append(json.loads(text))
    gravest = min(parts, key=lambda part: _GRAVEST_FIRST.index(part["verdict"]))
    outputs = [part["outputs"][0] for part in parts]
    notes = list(dict.fromkeys(note for part in parts for note in part["notes"]))
    if storage == torch.bfloat16 and gravest["verdict"] != "ok" and triton_is_interpreted():
        notes.append(NO_BF16)
    more = {"outputs": outputs, "notes": notes, "estimated_scale": bool(solved.estimated)}
    undeclared = [_with_outputs(excuse, parts) for excuse in gravest["undeclared"]]
    return judgement_of(gravest | more | {"undeclared": undeclared})


def _save(call: _Call, name: str) -> str:
    """torch.save keeps strides, shared memory and requires_grad."""
    state = None if call.modules.owner is None else call.modules.owner.state_dict()
    contents = io.BytesIO()
    torch.save({"args": call.args, "kwargs": call.kwargs, "state": state}, contents)
    path = case_path(name, contents.getvalue(), ".pt")
    path.write_bytes(contents.getvalue())
    return str(path)


def _replay_lines(call: _Call, name: str) -> str:
    try:
        path = _save(call, name)
    except Exception as error:  # any argument may refuse to be pickled
        return f"The case could not be saved: {error}"
    lines = [f"case = torch.load({path!r}, weights_only=False)"]
    if call.modules.owner is not None:
        lines += [f'{call.modules.owner_name}.load_state_dict(case["state"])']
    lines += ['tolsweep.check(kernel, reference, case["args"], case["kwargs"])']
    return "\n  ".join(["The case is saved. To check it again:", *lines])


def check(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    args: Any,
    kwargs: Mapping[str, Any] | None = None,
    *,
    precision: Precision | None = None,
    raise_exception: bool = True,
) -> Judgement:
    """Fails unless the kernel differs from the reference by no more than rounding makes.

    Both are called with `args` and `kwargs`, and may be nn.Modules. It judges every output, every
    input that the reference updates, and the gradient of whatever requires one. The caller's
    tensors are left as they are. `precision` is as in `assert_correct`.
    """
    __tracebackhide__ = True
    name = getattr(kernel, "__name__", type(kernel).__name__)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            call = _Call(kernel, reference, args, kwargs)
            storage = call.storage()
            solved = _solve(reference, call, storage)
            results = _run_kernel(kernel, call, solved)
        judgement = _judge(call, solved, results, storage, precision_words(precision))
    except (Refused, Unsupported) as refusal:
        raise Error(str(refusal)) from None
    if passes(name, judgement, DEFAULT_ALLOWED):
        for warning in warnings_of(name, judgement).values():
            warnings.warn(warning, stacklevel=2)
    elif raise_exception:
        raise AssertionError(f"{name}: {report(judgement)}\n\n{_replay_lines(call, name)}")
    return judgement
