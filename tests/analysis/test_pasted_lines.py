"""Every line that recommend and report print, pasted unedited into the usual kinds of test."""

import json
import math
import re
import subprocess

import numpy as np
import pasted
import pytest
from providers.outcomes import python_with

RATE = 0.02
TRIALS = 500
FLAGS = ("--rate", RATE, "--power", 0)
CHOICES = [
    ("softmax", "bf16"),
    ("layer_norm", "f16"),
    ("exact_layer_norm", "f32"),
    ("matmul", "bf16"),
    ("row_sum", "f32"),
]


def most_failures(trials):
    """A line that fails at exactly the promised rate passes this 999 times in 1,000."""
    total, failures = 0.0, -1
    while total < 0.999:
        failures += 1
        total += math.comb(trials, failures) * RATE**failures * (1 - RATE) ** (trials - failures)
    return failures


def printed_lines(tool, run, *selection):
    """All that each way of asking gives as code for PyTorch, but for repeats."""
    flags = (*selection, *FLAGS)
    (answer,) = tool.json("recommend", run, *flags)["recommendations"]
    brief, lines = (
        re.findall(r"^    (\S.*)", tool.run("recommend", run, *flags, *more).stdout, re.MULTILINE)
        for more in ([], ["--verbose"])
    )
    assert lines == [answer["usual_code"], answer["code"]] and brief == lines[:1]
    tool.run("report", run, *flags)
    page = (tool.folder / "report.html").read_text()
    assert set(re.findall(r'code":"(torch[^"]*)"', page)) == set(lines)
    for rule in ("allclose", "allclose,rtol=0", "either", "nmse"):
        code = tool.run("recommend", run, *flags, "--format", "torch", "--rule", rule).stdout
        lines += re.findall(r"^(?:# )?((?:torch\.|assert ).*)", code, re.MULTILINE)
    (audit,) = tool.json("audit", run, *flags, "--rule", "torch", status=(0, 1))["audits"]
    return sorted({*lines, audit["safe"]["code"], audit["safe"]["usual_code"]})


def test_each_line_keeps_its_promise_in_pytorch(tool):
    env = python_with("torch")
    suites = [pasted.suite_for(kernel, dtype, 1500) for kernel, dtype in CHOICES]
    run = tool.sweep({"suites": suites}, "--jobs", 1, env=env)
    jobs = [
        {"kernel": kernel, "dtype": dtype, "trials": TRIALS}
        | {"codes": printed_lines(tool, run, "--suite", f"{kernel} {dtype}")}
        for kernel, dtype in CHOICES
    ]
    command = [env["TOLSWEEP_PYTHON"], "-B", pasted.__file__, tool.write("j", json.dumps(jobs))]
    done = subprocess.run(command, cwd=tool.folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    for job, all_counts in zip(jobs, json.loads(done.stdout), strict=True):
        assert len(job["codes"]) == 10
        for code, counts in zip(job["codes"], all_counts, strict=True):
            assert max(counts.values()) <= most_failures(TRIALS), (job["kernel"], code, counts)


LAYER_NORM = """
def layer_norm(x, weight, bias, eps):
    wide = x.astype("f4")
    centred = wide - wide.mean(-1, keepdims=True)
    y = centred * ((centred * centred).mean(-1, keepdims=True) + eps) ** -0.5
    return (y * weight + bias).astype(x.dtype)
"""


def numbers_in(text):
    """The first atol and rtol that a table gives for the usual test."""
    return {
        name: float(re.search(pattern, text)[1])
        for name in ("atol", "rtol")
        for pattern in [rf"(?:\b{name}=|usual_{name}: |_{name.upper()} |{name} = \S+ )([-+.e\d]+)"]
    }


def test_each_format_keeps_its_promise_against_a_cast_f32_reference(tool):
    tool.write("mine.py", LAYER_NORM)
    suite = {"op": "layer_norm", "kernels": ["numpy:mine.py:layer_norm"], "dtype": "f16"}
    suite.update(shape={"rows": 8, "cols": 256}, options={"eps": 1e-5}, cases=1000)
    run = tool.sweep({"suites": [suite]}, env=python_with("numpy"))
    printed = {
        name: tool.run("recommend", run, *FLAGS, "--format", name).stdout
        for name in ("numpy", "opinfo", "jax", "c", "yaml", "markdown", "gtest")
    }
    gtest = re.search(r"^EXPECT_NEAR\(a, e, (\S+) \+ (\S+) ", printed.pop("gtest"), re.MULTILINE)
    tolerance = {"atol": float(gtest[1]), "rtol": float(gtest[2])}
    assert [numbers_in(text) for text in printed.values()] == [tolerance] * len(printed)
    assert all("against: KERNEL" in text and "is assumed" in text for text in printed.values())

    kernel = {}
    exec(LAYER_NORM, kernel)
    random = np.random.default_rng(1)
    failures = tight_failures = 0
    (answer,) = tool.json("recommend", run, *FLAGS)["recommendations"]
    for _ in range(TRIALS):
        x, weight, bias = (random.normal(size=s).astype("f2") for s in ((8, 256), 256, 256))
        wide = x.astype("f4")
        normal = (wide - wide.mean(-1, keepdims=True)) / np.sqrt(wide.var(-1, keepdims=True) + 1e-5)
        actual = kernel["layer_norm"](x, weight, bias, 1e-5)
        expected = (normal * weight + bias).astype("f2")
        try:
            exec(printed["numpy"], {"np": np, "actual": actual, "expected": expected})
        except AssertionError:
            failures += 1
        tight_failures += not np.allclose(
            actual.astype(float), expected.astype(float), answer["rtol"], answer["atol"]
        )
    assert failures <= most_failures(TRIALS) < tight_failures


EXACT_NORM = """
def exact(x, weight, bias, eps):
    centred = x.astype("f8") - x.astype("f8").mean(-1, keepdims=True)
    y = centred * ((centred * centred).mean(-1, keepdims=True) + eps) ** -0.5
    return (y * weight + bias).astype(x.dtype)
"""


@pytest.mark.parametrize(("mean", "cols"), [(100, 256), (0, 2)])
def test_the_line_covers_a_reference_that_is_worse_than_the_kernel(tool, mean, cols):
    """On these inputs f32 code loses many digits, and a kernel that works in fp64 loses none."""
    tool.write("mine.py", EXACT_NORM)
    suite = {"op": "layer_norm", "kernels": ["numpy:mine.py:exact"], "options": {"eps": 1e-5}}
    suite.update(shape={"rows": 16, "cols": cols}, inputs={"x": f"normal({mean},1)"}, cases=400)
    run = tool.sweep({"suites": [suite]}, env=python_with("numpy"))
    code = tool.run("recommend", run, *FLAGS, "--format", "numpy").stdout
    assert numbers_in(code)["atol"] < 0.01
    names = {"np": np}
    exec(EXACT_NORM + LAYER_NORM, names)
    random = np.random.default_rng(2)
    failures = 0
    for _ in range(TRIALS):
        x = random.normal(mean, 1, (16, cols)).astype("f4")
        arguments = (x, *random.normal(size=(2, cols)).astype("f4"), 1e-5)
        names.update(actual=names["exact"](*arguments), expected=names["layer_norm"](*arguments))
        try:
            exec(code, names)
        except AssertionError:
            failures += 1
    assert failures <= most_failures(TRIALS)


def test_an_exact_mask_is_compared_exactly(tool):
    tool.write("mask.py", "def positive(x):\n    return (x > 0).astype('u1')\n")
    op = {"name": "positive", "dims": {"n": 9}, "inputs": {"x": ["n"]}}
    op.update(outputs={"y": {"shape": ["n"], "dtype": "u8"}}, reference="numpy:mask.py:positive")
    suite = {"op": "positive", "kernels": [op["reference"]], "cases": 200}
    run = tool.sweep({"ops": [op], "suites": [suite]}, env=python_with("numpy"))
    assert "expected, atol=0, rtol=0)" in tool.run("recommend", run).stdout


def test_a_tolerance_holds_in_both_orders(tool):
    """Against 0.9 times the answer, rtol must be 0.1 one way round and 0.111 the other."""
    tool.write("mine.py", "def low(x):\n    return x.sum(-1) * x.dtype.type(0.9)\n")
    suite = {"op": "sum", "kernels": ["numpy:mine.py:low"], "inputs": "uniform(1,2)", "cases": 400}
    run = tool.sweep({"suites": [{**suite, "shape": {"cols": 8}}]}, env=python_with("numpy"))
    exact = np.linspace(8, 16)
    for rule in ("allclose", "allclose,atol=0", "either,atol=0", "allclose,rtol=0.1"):
        (answer,) = tool.json("recommend", run, *FLAGS, "--rule", rule, status=1)["recommendations"]
        assert np.allclose(exact[:25], 0.9 * exact[:25], answer["rtol"], answer["atol"]), rule


def test_a_rule_that_cannot_serve_the_usual_test_names_fp64(tool):
    suite = {"op": "softmax", "kernels": ["fused"], "dtype": "bf16", "shape": {"cols": 9}}
    run = tool.sweep({"suites": [{**suite, "cases": 400}]})
    flags = (*FLAGS, "--rule", "allclose,atol=0")
    (answer,) = tool.json("recommend", run, *flags)["recommendations"]
    assert "expected_fp64" in answer["code"] and "usual_code" not in answer
    assert "must be in fp64" in tool.run("recommend", run, *flags, "--format", "c").stdout
    assert "tol(" not in tool.run("recommend", run, *flags, "--format", "opinfo").stdout


def test_jaxs_table_has_every_dtype_that_an_output_has(tool):
    suite = {"op": "rms_norm", "kernels": ["fused"], "dtype": ["bf16", "f32"], "cases": 800}
    run = tool.sweep({"suites": [{**suite, "shape": {"rows": 2, "cols": 9}}]})
    code = tool.run("recommend", run, *FLAGS, "--format", "jax").stdout
    keys = [re.findall(r"jnp\.(\w+)", line) for line in code.splitlines() if line[:4] == "atol"]
    assert keys == [["float32"], ["float32", "bfloat16"]]  # rstd is f32 in a bf16 case


def test_an_fp8_outputs_line_runs(tool):
    env = python_with("torch")
    suite = {"op": "matmul", "kernels": ["unfused"], "dtypes": {"d": "e4m3"}, "cases": 400}
    run = tool.sweep({"suites": [{**suite, "shape": {"m": 4, "n": 4, "k": 4}}]})
    code = tool.run("recommend", run, *FLAGS, "--format", "torch").stdout
    names = "actual, expected = torch.tensor([[1.0], [1.125]]).to(torch.float8_e4m3fn)"
    subprocess.run([env["TOLSWEEP_PYTHON"], "-c", f"import torch\n{names}\n{code}"], check=True)


ROUTER = """
import numpy as np

def route(x, first_wins=True):
    order = np.argsort(-x, -1, kind="stable") if first_wins else np.argsort(x, -1)[:, ::-1]
    index = np.ascontiguousarray(order[:, :2])
    powers = np.exp(np.take_along_axis(x, index, -1).astype(np.result_type(x, "f4")))
    return (powers / powers.sum(-1, keepdims=True)).astype(x.dtype), index

def reference(x):
    return route(x)

def last_wins(x):
    return route(x, False)
"""


@pytest.mark.parametrize("flags", [(), ("--across", "all"), ("--rule", "nmse")])
def test_an_index_is_compared_exactly_or_not_at_all(tool, flags):
    tool.write("router.py", ROUTER)
    op = {"name": "top2", "dims": {"t": 64, "e": 60, "k": 2}, "inputs": {"x": ["t", "e"]}}
    op["outputs"] = {"weights": ["t", "k"], "index": {"shape": ["t", "k"], "dtype": "i64"}}
    kernels = ["numpy:router.py:reference", "numpy:router.py:last_wins"]
    config = {
        "ops": [{**op, "reference": kernels[0]}],
        "suites": [{"op": "top2", "kernels": kernels, "dtype": "f16", "cases": 200}],
    }
    run = tool.sweep(config, env=python_with("numpy"))
    weights, index = tool.json("recommend", run, *FLAGS, *flags, "-k", kernels[0])[
        "recommendations"
    ]
    assert weights["rtol"] < 0.002 and "(weights only)" in weights["scope"]
    assert (index["output"], index["atol"], index["rtol"]) == ("index", 0, 0)

    tied = tool.json("recommend", run, *FLAGS, *flags, "-k", kernels[1], status=1)
    assert [answer["output"] for answer in tied["recommendations"]] == [None]
    assert "An index has no tolerance" in tied["refused"][0]["sentences"][0]


@pytest.mark.parametrize("syntax", ["torch", "numpy", "opinfo", "jax", "gtest", "c", "yaml"])
def test_a_tolerance_that_passes_zeros_is_no_code_and_no_success(tool, syntax):
    """One case in twenty is huge, so the atol that covers it dwarfs all of the others."""
    shapes = [{"rows": 1, "cols": 2}] * 19 + [{"rows": 1, "cols": 4000}]
    suite = {"op": "sum", "kernels": ["fused"], "dtype": "bf16", "inputs": "uniform(1,2)"}
    run = tool.sweep({"suites": [{**suite, "shape": shapes, "cases": 600}]})
    flags = (*FLAGS, "--rule", "allclose,rtol=0")
    answer = tool.json("recommend", run, *flags, "--format", syntax, status=1)
    assert not answer["alarms"] and "would pass all zeros" in answer["code"]
    assert not re.search(r"atol\W+\d|ATOL|EXPECT|atol = ", answer["code"])
    (own,) = answer["recommendations"]
    assert own["passes_zeros"] and own["code"] is None and "usual_code" not in own
    assert "assert" not in tool.run("recommend", run, *flags, status=1).stdout
