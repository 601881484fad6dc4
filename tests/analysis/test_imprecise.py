"""The verdict `imprecise`, and outputs that are far off, through every command.

The kernels are numpy's f16 arithmetic, which rounds each step as eager PyTorch does.
"""

import sys

import pytest
from providers.outcomes import python_with, rows

KERNELS = """
import numpy as np

def rms_norm(x, weight, eps):
    wide = x.astype("f4")
    normal = wide / np.sqrt((wide * wide).mean(-1, keepdims=True) + eps)
    return (normal.astype(x.dtype) * weight).astype(x.dtype)

def fused_rms_norm(x, weight, eps):
    return rms_norm(x.astype("f4"), weight, eps).astype(x.dtype)

def rms_norm_short_of_a_term(x, weight, eps):
    y = rms_norm(x, weight, eps)
    y[:, 36:37] = 0
    return y

def layer_norm(x, weight, bias, eps):
    wide = x.astype("f4")
    mean = wide.mean(-1, keepdims=True).astype(x.dtype)
    rstd = (1 / np.sqrt(wide.var(-1, keepdims=True) + eps)).astype(x.dtype)
    return ((wide - mean) * rstd * weight + bias).astype(x.dtype)

def matmul(a, b):
    parts = np.array_split(np.arange(a.shape[-1]), 4)
    wide = (a[..., part].astype("f4") @ b[..., part, :].astype("f4") for part in parts)
    return sum(part.astype(a.dtype) for part in wide)

def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True, dtype="f4").astype(x.dtype)

def log_softmax(x):
    return x - np.logaddexp.reduce(x.astype("f8"), -1, keepdims=True).astype(x.dtype)

def attention(q, k, v, scale):
    scores = (q.astype("f4") @ k.swapaxes(-1, -2)).astype(q.dtype) * q.dtype.type(scale)
    p = np.exp(scores.astype("f4") - scores.max(-1, keepdims=True))
    return ((p / p.sum(-1, keepdims=True)).astype(q.dtype).astype("f4") @ v).astype(q.dtype)

def attention_short_of_a_key(q, k, v, scale):
    return attention(q, k[:, :, :-1], v[:, :, :-1], scale)

def zeros(q, k, v):
    return np.zeros_like(q)
"""
ENV = {"TOLSWEEP_PYTHON": sys.executable, "PYTHONDONTWRITEBYTECODE": "1"}
RMS = "rms_norm dtype=f16 rows=16 cols=256"


@pytest.fixture(autouse=True)
def kernels(tool):
    tool.write("k.py", KERNELS)


def replay(tool, case, function, *flags, status=0):
    return tool.run(
        "replay", case, "--kernel", f"numpy:k.py:{function}", *flags, status=status, env=ENV
    ).stdout


def sweep(tool, function, output="run.h5", **fields):
    shape = {"rows": "4..16", "cols": "32..300"}
    suite = {"op": "rms_norm", "dtype": "f16", "shape": shape, "cases": 30, **fields}
    suite["kernels"] = [f"numpy:k.py:{function}"]
    return tool.sweep({"suites": [suite]}, output=output, env=ENV)


@pytest.mark.parametrize(
    ("case", "function", "rounding"),
    [
        (RMS, "rms_norm", "steps are rounded"),
        ("layer_norm dtype=f16 rows=16 cols=256 x=normal(4,1)", "layer_norm", "a mean or an rstd"),
        ("matmul dtype=f16 m=16 n=16 k=512", "matmul", "a few partial sums"),
    ],
)
def test_the_rounding_is_named_and_the_presets_settle_it(tool, case, function, rounding):
    text = replay(tool, case, function)
    assert text.startswith("imprecise") and rounding in text and " ulp of f16" in text
    assert replay(tool, case, function, "--strict", status=1).startswith("imprecise")
    assert replay(tool, case, function, "--precision", "eager", "--strict").startswith("ok")
    assert replay(tool, case, function, "--precision", "fused", status=1).startswith("bug")


def test_a_stated_list_is_a_contract(tool):
    replay(tool, RMS, "rms_norm", "--precision", "rounded=intermediates", "--strict")
    replay(tool, RMS, "rms_norm", "--precision", "rounded=p", status=1)


def test_a_rounding_that_destroys_the_answer_is_a_bug_with_its_cause(tool):
    case = "layer_norm dtype=f16 rows=16 cols=16 x=normal(1000,1)"
    headline = replay(tool, case, "layer_norm", status=1).partition("\n\n")[0]
    assert headline.startswith("bug") and "mean and rstd rounded" in headline


def test_a_sweep_reports_it_and_only_strict_fails(tool):
    run = sweep(tool, "rms_norm")
    assert {row.verdict for row in rows(run) if row.output == "y"} == {"imprecise"}
    assert "precision: eager" in " ".join(tool.run("summary", run).stdout.split())
    tool.run("summary", run, "--strict", status=1)
    assert tool.json("summary", sweep(tool, "rms_norm", "e.h5", precision="eager"), "--strict")
    tool.run("summary", sweep(tool, "rms_norm", "f.h5", precision="fused"), status=1)


def test_a_preset_that_does_not_exist_is_refused(tool):
    suite = "suites: [{op: sum, kernels: [fused], precision: lazy}]"
    message = tool.run("sweep", tool.write("c.yaml", suite), "-o", "r.h5", status=2).stderr
    assert "lazy" in message and "eager" in message


def test_diff_counts_a_move_from_ok(tool):
    suite = {"op": "rms_norm", "dtype": "f16", "shape": {"rows": 8, "cols": 64}, "cases": 30}
    old, new = "numpy:k.py:fused_rms_norm", "numpy:k.py:rms_norm"
    run = tool.sweep({"suites": [{**suite, "kernels": [old, new]}]}, env=ENV)
    lenient = ("--min-change", "100%")
    (worse,) = tool.json("diff", run, "--old", old, "--new", new, *lenient, status=1)["comparisons"]
    assert worse["imprecise"] == {"change": "worse", "old": 0, "new": 30}
    tool.run("diff", run, "--old", new, "--new", old, *lenient)


def test_fuzz_mentions_it_once_and_finds_the_real_fault(tool):
    shape = {"rows": "4..8", "cols": "16..40"}
    suite = {"op": "rms_norm", "dtype": "f16", "shape": shape, "inputs": "normal"}
    for function, status in (("rms_norm", 0), ("rms_norm_short_of_a_term", 1)):
        config = {"suites": [{**suite, "kernels": [f"numpy:k.py:{function}"]}]}
        name = tool.write("c.yaml", str(config).replace("'", '"'))
        done = tool.run("fuzz", name, "-o", function, "--cases=300", "-j1", status=status, env=ENV)
        assert done.stdout.count("imprecise in") == 1


def test_zeros_never_succeed_under_a_coarse_accumulator(tool):
    shape = {"batch": 1, "kv_heads": 1, "group": 1, "q_len": 16, "kv_len": 64, "head_dim": 64}
    case = "sdpa dtype=f16 " + " ".join(f"{dim}={size}" for dim, size in shape.items())
    text = replay(tool, case, "zeros", "--precision", "accumulator=bf16", status=3)
    assert "far from the reference" in text
    suite = {"op": "sdpa", "dtype": "f16", "shape": shape, "precision": {"accumulator": "bf16"}}
    run = tool.sweep({"suites": [{**suite, "kernels": ["numpy:k.py:zeros"], "cases": 5}]}, env=ENV)
    assert "No bug" not in tool.run("summary", run, status=3).stdout


def test_plain_pytorch_is_never_a_bug_forward_or_backward(tool):
    eager = tool.root / "tests" / "bench" / "library_kernels" / "eager.py"
    forward = ["rms_norm", "layer_norm", "var_mean", "sum", "softmax", "log_softmax", "matmul"]
    backward = ["rms_norm_backward", "layer_norm_backward", "sdpa_backward"]
    suites = [
        {
            "op": op,
            "kernels": [f"torch:{eager}:{op}"],
            "dtype": ["f16", "bf16"],
            "options": {"saved": "recomputed"} if op in backward else {},
            "cases": 16,
        }
        for op in [*forward, "sdpa", "softmax_backward", *backward]
    ]
    results = rows(tool.sweep({"suites": suites}, "-j1", env=python_with("torch")))
    assert {row.verdict for row in results} <= {"ok", "imprecise", "unsupported"}
    imprecise = {row.case.suite for row in results if row.verdict == "imprecise"}
    assert imprecise >= {*forward, *backward} - {"sdpa_backward"}


def test_small_values_leave_only_the_fewest_roundings_a_bound(tool):
    """Their squares underflow f16, so a kernel that rounded its sums would have none."""
    case = f"{RMS} eps=0 x=normal(0,0.0003)"
    assert replay(tool, case, "rms_norm").startswith("imprecise")
    assert replay(tool, case, "rms_norm_short_of_a_term", status=1).startswith("bug")


def test_an_output_of_mostly_zeros_is_not_taken_for_a_truncated_one(tool):
    case = "softmax dtype=f16 rows=64 cols=2000 x=normal(0,20)"
    assert replay(tool, case, "softmax").startswith("imprecise")


def test_a_rounded_logsumexp_is_imprecise_until_it_destroys_the_answer(tool):
    """At 100, f16's values are 1/16 apart. At 30,000 they are 16 apart, and log s is lost whole."""
    case = "log_softmax dtype=f16 rows=16 cols=256"
    assert replay(tool, f"{case} x=normal(-100,5)", "log_softmax").startswith("imprecise")
    assert replay(tool, f"{case} x=normal(30000,1)", "log_softmax", status=1).startswith("bug")


def test_rounding_large_scores_is_imprecise_while_the_error_is_small(tool):
    """Scores near 150 are rounded by up to 1/16, which moves a few rows by a few percent."""
    case = (
        "sdpa dtype=f16 batch=2 kv_heads=2 group=1 q_len=256 kv_len=32 head_dim=32 q=normal(0,50)"
    )
    assert replay(tool, case, "attention").startswith("imprecise")
    assert replay(tool, case, "attention", "--precision", "eager").startswith("ok")
    text = replay(tool, case, "attention_short_of_a_key", status=1)
    assert text.startswith("bug") and "would explain" not in text


def replay_in_torch(tool, case, kernel, *flags, status=0):
    words = ("replay", case, "--kernel", f"torch:{kernel}", *flags)
    return tool.run(*words, status=status, env=python_with("torch")).stdout


def test_rounded_scores_that_destroy_a_gradient_are_named(tool):
    eager = tool.root / "tests" / "bench" / "library_kernels" / "eager.py"
    shape = "batch=1 kv_heads=2 group=1 q_len=64 kv_len=128 head_dim=32"
    case = f"sdpa_backward dtype=bf16 {shape} saved=recomputed q=normal(0,10)"
    text = replay_in_torch(tool, case, f"{eager}:sdpa_backward", status=1)
    assert text.startswith("bug as declared") and "add --precision eager" in text


DV_IN_BLOCKS = """
def backward(dout, q, k, v, scale):
    dtype, (dout, q, k, v) = q.dtype, (side.double() for side in (dout, q, k, v))
    p, dp = (q @ k.mT * scale).softmax(-1), dout @ v.mT
    ds = scale * p * (dp - (p * dp).sum(-1, keepdim=True))
    dv = sum((a.mT @ b).to(dtype) for a, b in zip(p.chunk(8, 2), dout.chunk(8, 2)))
    return (ds @ k).to(dtype), (ds.mT @ q).to(dtype), dv
"""


def test_rounded_parts_of_dv_are_imprecise_however_large_the_scores(tool):
    """A kernel that rounded these scores too would have no bound."""
    kernel = tool.write("blocks.py", DV_IN_BLOCKS) + ":backward"
    shape = "batch=8 kv_heads=8 group=1 q_len=64 kv_len=16 head_dim=32"
    case = f"sdpa_backward dtype=bf16 {shape} saved=recomputed q=normal(0,50)"
    text = replay_in_torch(tool, case, kernel, "--save", "case.safetensors")
    assert text.startswith("imprecise") and "a few partial sums" in text and "unjudged" not in text
    judge = ("judge", "case.safetensors", "--precision")
    assert tool.run(*judge, "rounded=p,ds,output-sums", "--strict").stdout.startswith("ok")
    assert tool.run(*judge, "fused", status=1).stdout.startswith("bug")
