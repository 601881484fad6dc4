"""Tests of tolsweep.check. test_check.py runs them in an interpreter that has PyTorch."""

import copy
import dataclasses
import re
import sys
import types
import warnings

import pytest
import tolsweep
import torch
import torch.nn.functional as F  # noqa: N812

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TOLSWEEP_CASE_FOLDER", str(tmp_path))
    torch.manual_seed(0)


def normal(*shape, dtype=torch.float32, grad=True):
    return torch.randn(*shape).to(dtype).requires_grad_(grad)


def verdicts(*arguments, **keywords):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        judgement = tolsweep.check(*arguments, **keywords, raise_exception=False)
    return {name: output.verdict for name, output in judgement.outputs.items()}


def swiglu(gate, up):
    return F.silu(gate) * up


def fused_swiglu(gate, up):
    wide = gate.float()
    return (wide * up.float() / (1 + torch.exp(-wide))).to(gate.dtype)


class ScaledGradient(torch.autograd.Function):
    @staticmethod
    def forward(_context, x):
        return x.clone()

    @staticmethod
    def backward(_context, gradient):
        return gradient * 1.05


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
def test_a_right_kernel_passes_both_ways(dtype):
    def kernel(gate, up):
        return swiglu(gate, up) if dtype == torch.float64 else fused_swiglu(gate, up)

    arguments = normal(8, 300, dtype=dtype), normal(8, 300, dtype=dtype)
    assert list(tolsweep.check(kernel, swiglu, arguments).outputs) == [
        "out",
        "grad_gate",
        "grad_up",
    ]


def test_a_wrong_gradient_is_named_and_its_case_replays():
    def kernel(gate, up):
        return fused_swiglu(gate, ScaledGradient.apply(up))

    arguments = normal(300, 8, dtype=torch.bfloat16).t(), normal(8, 300, dtype=torch.bfloat16)
    with pytest.raises(AssertionError, match=r"kernel: bug in grad_up\.") as failure:
        tolsweep.check(kernel, swiglu, arguments)
    lines = str(failure.value).partition("again:\n")[2].replace("\n  ", "\n").strip()
    with pytest.raises(AssertionError) as again:
        exec(lines, {"torch": torch, "tolsweep": tolsweep, "kernel": kernel, "reference": swiglu})
    assert str(again.value).partition("saved")[0] == str(failure.value).partition("saved")[0]


def test_eager_steps_are_imprecise_until_a_precision_is_stated():
    arguments = normal(8, 300, dtype=torch.bfloat16), normal(8, 300, dtype=torch.bfloat16)
    with pytest.warns(tolsweep.ImpreciseWarning):
        tolsweep.check(swiglu, fused_swiglu, arguments)
    assert tolsweep.check(swiglu, fused_swiglu, arguments, precision="eager").verdict == "ok"
    with pytest.raises(AssertionError, match='add precision="eager"'):
        tolsweep.check(swiglu, fused_swiglu, arguments, precision="fused")


def test_tf32_is_a_bug_until_it_is_declared():
    def kernel(a, b):
        return a.half().float() @ b.half().float()

    arguments = normal(16, 64, grad=False), normal(64, 16, grad=False)
    with pytest.raises(AssertionError, match="tf32"):
        tolsweep.check(kernel, torch.matmul, arguments)
    tolsweep.check(kernel, torch.matmul, arguments, precision={"tf32": True})


def test_a_precision_is_offered_only_for_the_outputs_that_it_explains():
    def kernel(a, b):
        return a.half().float() @ b.half().float(), a + 1

    arguments = normal(16, 64, grad=False), normal(64, 16, grad=False)
    with pytest.raises(AssertionError, match=r"tf32.* would explain out(_0)?\. If"):
        tolsweep.check(kernel, lambda a, b: (a @ b, a * 2), arguments)


def test_a_nan_is_told_in_words_and_with_no_bound():
    with pytest.raises(AssertionError, match="a NaN or infinity is out of place") as failure:
        tolsweep.check(lambda x: x * torch.nan, torch.exp, normal(8, grad=False))
    assert "adds at most" not in str(failure.value)


def test_a_changed_step_is_named_first_and_once():
    def norm(x, lost=0):
        squares = x.square().mean(-1, keepdim=True)
        rstd = torch.rsqrt(squares * 64 / (64 - lost) if lost else squares)
        return {"y": x * rstd, "rstd": rstd}

    with pytest.raises(AssertionError) as failure:
        tolsweep.check(lambda x: norm(x, 1), norm, normal(8, 64, grad=False))
    text = str(failure.value)
    assert text.splitlines()[1].startswith("In out_y, out_rstd, the kernel matches the reference")
    assert text.count("n - 1") == 1


def test_only_bf16_in_tritons_interpreter_has_a_caveat(monkeypatch):
    def is_noted(dtype):
        x = normal(8, dtype=dtype, grad=False)
        notes = tolsweep.check(torch.sin, torch.exp, x, raise_exception=False).details["notes"]
        return any("Triton's interpreter" in note for note in notes)

    monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.delitem(sys.modules, "triton.runtime.interpreter", raising=False)
    assert not is_noted(torch.bfloat16)
    monkeypatch.setitem(sys.modules, "triton.runtime.interpreter", types.ModuleType("interpreter"))
    assert is_noted(torch.bfloat16) and not is_noted(torch.float16)


def test_an_eager_softmax_whose_terms_underflow_f16_is_imprecise():
    def eager(x):
        terms = (x - x.amax(-1, keepdim=True)).exp()
        return terms / terms.sum(-1, keepdim=True)

    x = (5 * torch.randn(12, 300)).half()
    assert verdicts(eager, lambda x: x.softmax(-1), x) == {"out": "imprecise"}


def test_an_eager_kernel_with_more_steps_than_its_reference_is_imprecise():
    x = normal(64, 300, dtype=torch.bfloat16)
    assert set(verdicts(lambda x: x / (1 + (-x).exp()), F.silu, x).values()) == {"imprecise"}
    assert set(verdicts(lambda x: x / (1.05 + (-x).exp()), F.silu, x).values()) == {"bug"}


def test_zeros_for_a_long_sum_fail():
    with pytest.raises(AssertionError):
        tolsweep.check(lambda x: torch.zeros(1), lambda x: x.sum(-1), normal(1, 2**18, grad=False))


def test_a_missing_gradient_is_a_bug():
    found = verdicts(lambda a, b: a * b.detach(), torch.mul, (normal(50), normal(50)))
    assert found == {"out": "ok", "grad_arg0": "ok", "grad_arg1": "bug"}


@dataclasses.dataclass
class Routed:
    weights: torch.Tensor
    experts: torch.Tensor
    rest: tuple


def test_nested_results_integers_booleans_and_plain_arguments():
    def route(batch, k, *, scale):
        top = (batch["scores"] * scale).masked_fill(batch["hidden"], -9).topk(k)
        return Routed(top.values, top.indices, (None, batch["scores"] > 0))

    def narrow(batch, k, *, scale, shift=0):
        routed = route(batch, k, scale=scale)
        return Routed(routed.weights, routed.experts.int() + shift, routed.rest)

    arguments = ({"scores": normal(9, 16), "hidden": torch.rand(9, 16) < 0.2}, 2), {"scale": 0.5}
    names = ["out_weights", "out_experts", "out_rest_1", "grad_batch_scores"]
    assert verdicts(narrow, route, *arguments) == dict.fromkeys(names, "ok")
    shifted = verdicts(lambda *args, scale: narrow(*args, scale=scale, shift=1), route, *arguments)
    assert shifted["out_experts"] == "bug"


def step(p, grad, momentum, lr):
    momentum.mul_(0.9).add_(grad, alpha=0.1)
    p.sub_(lr * momentum)


def test_updates_in_place_are_judged_and_the_callers_tensors_stay():
    def forgetful(p, grad, momentum, lr):
        step(p, grad, momentum.clone(), lr)
        grad.zero_()

    tensors = [normal(100, grad=False) for _ in range(3)]
    before = [tensor.clone() for tensor in tensors]
    assert verdicts(step, step, (*tensors, 0.1)) == {"new_p": "ok", "new_momentum": "ok"}
    assert verdicts(forgetful, step, tensors, {"lr": 0.1})["new_momentum"] == "bug"
    assert all(map(torch.equal, tensors, before))


def test_a_kernel_may_overwrite_a_computed_input():
    leaf = normal(40)
    computed = leaf * 2
    assert set(verdicts(torch.relu_, torch.relu, computed).values()) == {"ok"}
    assert torch.equal(computed, leaf * 2) and leaf.grad is None


def test_the_kernel_sees_the_callers_strides_and_shared_memory():
    whole = normal(6, 10, grad=False)
    seen = []

    def kernel(a, b):
        seen.append((a.stride(), b.data_ptr() - a.data_ptr(), a.data_ptr() == whole.data_ptr()))
        return a + b

    tolsweep.check(kernel, torch.add, (whole[:, :5], whole[:, 5:]))
    assert seen == [((10, 1), 20, False)]


def test_modules_have_their_parameters_judged_and_kept():
    kernel = torch.nn.Sequential(torch.nn.Linear(12, 6), torch.nn.BatchNorm1d(6))
    reference = copy.deepcopy(kernel)
    torch.nn.init.normal_(reference[0].weight)  # the kernel's values are the ones that count
    before = copy.deepcopy(kernel.state_dict())
    found = verdicts(kernel, reference, normal(20, 12))
    assert {"grad_0_weight", "grad_1_bias", "new_1_running_var"} <= found.keys()
    assert set(found.values()) == {"ok"}
    assert all(torch.equal(before[name], value) for name, value in kernel.state_dict().items())
    assert kernel[0].weight.grad is None


def test_a_function_may_stand_for_a_module():
    layer = torch.nn.Linear(12, 6)

    def kernel(x):
        return x @ layer.weight.T + ScaledGradient.apply(layer.bias)

    for pair in ((kernel, layer), (layer, kernel)):
        found = verdicts(*pair, normal(20, 12))
        assert [name for name, verdict in found.items() if verdict != "ok"] == ["grad_bias"]


def test_modules_whose_parameters_do_not_pair_are_refused():
    with pytest.raises(tolsweep.Error, match="cannot be paired"):
        tolsweep.check(torch.nn.Linear(4, 4), torch.nn.Linear(4, 4, bias=False), normal(3, 4))


def test_gradients_are_checked_under_no_grad():
    with torch.no_grad():
        assert verdicts(ScaledGradient.apply, lambda x: x * 1, normal(40))["grad_x"] == "bug"


def raises(x):
    raise ValueError("unfinished")


def is_random(x):
    return F.dropout(x, 0.5)


def leaves_pytorch(x):
    return torch.tensor(x.detach().numpy())


@pytest.mark.parametrize("reference", [raises, is_random, leaves_pytorch])
def test_a_reference_with_no_answer_is_named_by_its_line(reference):
    line = reference.__code__.co_firstlineno + 1
    with pytest.raises(tolsweep.Error, match=rf"checks\.py:{line}\b"):
        tolsweep.check(torch.clone, reference, normal(9), raise_exception=False)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda x: x[1:], "has shape [8], and the reference's [9]"),
        (lambda x: x.bfloat16(), "is torch.bfloat16, and the reference's torch.float32"),
        (lambda x: None, "the kernel returned no tensor"),
    ],
)
def test_an_output_of_another_form_is_an_error(kernel, message):
    with pytest.raises(tolsweep.Error, match=re.escape(message)):
        tolsweep.check(kernel, torch.exp, normal(9))


def test_a_reference_that_returns_nothing_checks_nothing():
    with pytest.raises(tolsweep.Error, match="nothing is checked"):
        tolsweep.check(print, lambda x: None, normal(9))


def test_the_changed_step_is_named():
    def reference(x, residual, weight):
        total = x + residual
        return total * weight

    line = reference.__code__.co_firstlineno + 1
    arguments = [normal(8, 64, grad=False) for _ in range(3)]
    with pytest.raises(AssertionError, match=rf"checks\.py:{line}\b"):
        tolsweep.check(lambda x, residual, weight: x * weight, reference, arguments)


def scan(g, x):
    state, states = 0, []
    for t in range(len(x)):
        state = g[t].exp() * state + x[t]
        states.append(state)
    return torch.stack(states)


def test_a_scan_in_closed_form_passes_though_its_first_gradient_only_cancels():
    def kernel(g, x):
        sums = g.cumsum(0)
        return (sums[:, None] - sums).tril().exp().tril() @ x

    g = F.logsigmoid(torch.randn(30) + 2).requires_grad_()
    assert tolsweep.check(kernel, scan, (g, torch.randn(30))).verdict == "ok"


def test_a_gross_error_fails_even_where_the_worst_case_is_lost():
    def turned(x, rotation):
        for _ in range(120):
            x = x @ rotation
        return x

    arguments = normal(4, 32, grad=False), torch.linalg.qr(torch.randn(32, 32)).Q
    assert tolsweep.check(turned, turned, arguments).verdict == "ok"
    with pytest.raises(AssertionError, match="the bound on out is lost"):
        tolsweep.check(lambda *args: turned(*args) * 1.05, turned, arguments)


@pytest.mark.parametrize(
    ("reference", "message"),
    [(lambda a: a + 2**60, "2\\^53"), (lambda a: (a, a.sum().item() / 2), "Python float")],
)
def test_a_result_that_would_pass_unseen_is_refused(reference, message):
    with pytest.raises(tolsweep.Error, match=message):
        tolsweep.check(reference, reference, torch.arange(9))
