"""What the workers, `tolsweep.check` and `capture` do with tensors on a card."""

import inspect
import json
import runpy
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import tolsweep
import torch
import torch.nn.functional as F
from checks_ops import attention_case, with_saved
from checks_traced import rounding_of
from device import traffic
from tolsweep._capture_modes import Kernels
from tolsweep.functions.gradients import run_case
from tolsweep.functions.workers import TracedReference
from tolsweep.worker import abi
from tolsweep.worker.arrays import TorchArrays
from tolsweep.worker.torch_attention import sdpa_backward
from tolsweep.worker.torch_variants import eagerly, only_back_ends
from torch.utils._pytree import tree_map_only

EXAMPLES = Path(__file__).parents[2] / "examples" / "any-function"
ROWS, COLS = 30, 50


def with_cards(**more):
    """A worker learns its dtypes from the C library, which these checks do not load."""
    abi.DTYPES[:], abi.SIZES[:] = ["float16", "float4_e2m1fn"], [2, 1]
    cards = {"is_available": lambda: True, "manual_seed_all": lambda _: None, **more}
    return mock.patch.multiple(torch.cuda, **cards)


def check_an_operands_offset_shows_in_its_tensor():
    memory = torch.arange(16, dtype=torch.float16)
    with with_cards():
        tensor = TorchArrays("cuda").wrap(abi.View(memory[3:].data_ptr(), 0, (2, 2), (4, 1), 12))
    assert tensor.is_cuda and tensor.tolist() == [[3, 4], [7, 8]]
    assert tensor.storage_offset() == 3 and tensor._base is None


def gated(x, gate):
    return F.silu(gate) * x.softmax(-1, dtype=torch.float32).to(x.dtype)


def make_inputs(rows, dtype, device):
    return [torch.randn(rows, COLS, dtype=dtype, device=device, requires_grad=True) for _ in "xg"]


def payload_of(forms, tensors):
    """As runner/traced/ sends a case's tensors back, from the host."""
    payload, inputs = [], []
    for form, tensor in zip(forms, tensors):
        inputs.append(form | {"at": sum(map(len, payload))})
        payload.append(tensor.cpu().flatten().view(torch.uint8))
    return inputs, torch.cat(payload)


def check_a_made_suite_is_solved_on_its_ranks_card():
    case = {"device": "cuda", "dtype": "float16", "seed": "5", "number": 1, "taken": []}
    case |= {"dims": {"rows": ROWS}, "make_inputs": "maker"}
    with with_cards(device_count=lambda: 4, set_device=mock.DEFAULT) as mocks:
        reference = TracedReference(SimpleNamespace(local_rank=6), gated)
        reference._makers["maker"] = make_inputs
        forms = reference._make(case, None, None)
        operands = {form["name"]: reference._parcel[i] for i, form in enumerate(forms)}
        inputs, payload = payload_of(forms, operands.values())
        answer = reference._solve(case | {"inputs": inputs}, payload, None)
    mocks["set_device"].assert_called_once_with(2)
    solved = reference._solved
    assert all(value.is_cuda for value in solved.values.values())

    # Of the bounds, only the elements that the verdict asks about come to the host.
    rounding = asdict(rounding_of(torch.float16)) | {"storage": "float16"}
    rows = torch.zeros(3, 2, dtype=torch.float64)
    traffic.clear()
    question = case | {"rounding": rounding, "output": "grad_x"}
    reference._bounds(question, torch.tensor([7, 900]).view(torch.uint8), rows.view(torch.uint8))
    assert 0 < traffic["cpu"] <= rows.nbytes and (rows[0] > 0).all() and (rows[0] < rows[1]).all()

    operands |= {"upstream": reference._parcel[-1].cuda()}
    operands["arguments"] = bytes(operands["arguments"].tolist())
    results = run_case(
        gated, operands, {one["name"]: one["shape"] for one in answer["outputs"]}, {}
    )
    for name, value in solved.values.items():
        torch.testing.assert_close(results[name].double(), value, rtol=0.01, atol=0.01)
    explained = question | {"is_unbounded": True, "explains": True}
    json.dumps(reference._remarks(explained, -solved.values["grad_x"].cpu(), None))


def check_tolsweep_check_on_a_card():
    def kernel(x, gate):
        return gated(x.float(), gate.float()).half()

    inputs = make_inputs(ROWS, torch.float16, "cuda")
    assert tolsweep.check(kernel, gated, inputs).verdict == "ok"
    wrong = tolsweep.check(lambda x, g: kernel(x, g * 1.1), gated, inputs, raise_exception=False)
    assert wrong.verdict == "bug"


def check_the_examples_run_on_a_card():
    for path in sorted(EXAMPLES.glob("*.py")):
        example = SimpleNamespace(**runpy.run_path(str(path)))
        dims = dict.fromkeys(inspect.signature(example.make_inputs).parameters, 9)
        made = example.make_inputs(**dims | {"dtype": torch.bfloat16})
        inputs = tree_map_only(
            torch.Tensor, lambda x: x.detach().cuda().requires_grad_(x.requires_grad), made
        )
        call = ((), inputs) if isinstance(inputs, dict) else (inputs,)
        assert tolsweep.check(example.kernel, example.reference, *call).verdict == "ok", path


def check_capture_keeps_each_back_ends_out_and_lse():
    for name in ("flash", "efficient", "cudnn"):
        case = tree_map_only(torch.Tensor, torch.Tensor.cuda, with_saved(attention_case()))
        sample = mock.Mock()
        with only_back_ends([name]), Kernels({"sdpa_backward": sample}):
            sdpa_backward(eagerly, **case)
        inputs, _ = sample.offer.call_args.args
        assert torch.equal(inputs["lse"], case["lse"]) and torch.equal(inputs["out"], case["out"])
