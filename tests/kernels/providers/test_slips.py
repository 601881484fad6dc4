"""A user's slips must not pass for a right answer, for a kernel's bug, or destroy anything."""

import json
import os
import py_compile
import subprocess
import sys

import h5py
import numpy as np
import pytest
from outcomes import python_with

ENV = {"TOLSWEEP_PYTHON": sys.executable, "PYTHONDONTWRITEBYTECODE": "1"}
KERNELS = """
import numpy as np

def total(x):
    return x.sum(-1) * 1

def wide_total(x):
    return x.astype("f8").sum(-1)

def zeros(a, b):
    return np.zeros((len(a), b.shape[1]), a.dtype)

def no_attention(q, k, v):
    return np.zeros_like(q)

def llama(x, weight, eps):
    wide = x.astype("f4")
    return (wide / np.sqrt((wide * wide).mean(-1, keepdims=True) + eps)).astype(x.dtype) * weight
"""
SUMS = {"op": "sum", "dtype": "f32", "shape": {"rows": 2, "cols": 5}, "cases": 400}


@pytest.fixture
def mine(tool):
    tool.write("mine.py", KERNELS)
    return tool


def test_zeros_are_never_ok_however_coarse_the_accumulator(mine):
    case = "matmul dtype=f16 m=4 n=4 k=4096 precision.accumulator=f16"
    answer = mine.json("replay", case, "-k", "numpy:mine.py:zeros", env=ENV, status=3)
    assert (answer["verdict"], answer["reason"]) == ("unjudged", "far-off")


def test_nor_are_they_in_fp8_attention(mine):
    case = "sdpa dtype=e4m3 batch=1 kv_heads=1 group=1 q_len=4 kv_len=4096 head_dim=64"
    env = python_with("ml_dtypes")
    answer = mine.json("replay", case, "-k", "numpy:mine.py:no_attention", env=env, status=3)
    assert answer["reason"] == "far-off"


def test_a_normalised_x_that_is_rounded_can_be_declared(mine):
    replay = ("replay", "rms_norm dtype=f16 rows=64 cols=512", "-k", "numpy:mine.py:llama")
    answer = mine.json(*replay, "--precision", "fused", env=ENV, status=1)
    assert "rounded=intermediates" in str(answer["undeclared"][0]["flags"])
    assert mine.json(*replay, "--precision", "rounded=intermediates", env=ENV)["verdict"] == "ok"


def test_an_edited_kernel_does_not_resume_its_old_results(mine):
    config = {"suites": [{**SUMS, "kernels": ["numpy:mine.py:total"]}]}
    run = mine.sweep(config, env=ENV)
    fuzz = ("fuzz", "run.h5.yaml", "-o", "found", "--cases", 5)
    mine.run(*fuzz, env=ENV)
    before = run.read_bytes()
    mine.write("mine.py", KERNELS.replace("* 1", "* 2"))
    again = ("sweep", "run.h5.yaml", "-o", "run.h5")
    for words in (again, (*again, "--cases", 500), fuzz):
        assert "has changed" in mine.run(*words, env=ENV, status=2).stderr
    assert run.read_bytes() == before
    mine.run(*again, "--cases", 500, "--mix-builds", env=ENV)
    with h5py.File(run) as mixed:
        assert list(mixed["results/verdict"]) == [b"ok"] * 400 + [b"bug"] * 100


def test_nor_is_it_merged_with_them(mine):
    config = {"suites": [{**SUMS, "kernels": ["numpy:mine.py:total"]}]}
    first = mine.sweep(config, "--shard", "0/2", output="first.h5", env=ENV)
    mine.write("mine.py", KERNELS.replace("* 1", "* 2"))
    second = mine.sweep(config, "--shard", "1/2", output="second.h5", env=ENV)
    before = first.read_bytes()
    for words in ((first, second, "-o", "run.h5"), (second, "-o", first)):
        assert "has changed" in mine.run("merge", *words, status=2).stderr
    assert first.read_bytes() == before and not list(mine.folder.glob("run.h5*"))
    assert mine.json("merge", first, second, "-o", "run.h5", "--mix-builds")["cases"] == 400


def test_nor_does_an_edited_reference(mine):
    mine.write("exact.py", KERNELS)
    op = {"name": "total", "dims": {"n": 3}, "inputs": {"x": ["n", "n"]}, "outputs": {"y": ["n"]}}
    suite = {"op": "total", "kernels": ["numpy:mine.py:total"], "cases": 2}
    config = {"ops": [{**op, "reference": "numpy:exact.py:total"}], "suites": [suite]}
    mine.sweep(config, "--jobs", 1, env=ENV)
    mine.write("exact.py", KERNELS.replace("* 1", "* 2"))
    again = mine.run("sweep", "run.h5.yaml", "-o", "run.h5", "--cases", 4, env=ENV, status=2)
    assert "exact.py has changed" in again.stderr


def test_a_replaced_worker_does_not_go_on_with_an_edited_kernel(mine):
    edits_itself = """
import os, pathlib
def total(x):
    pathlib.Path(__file__).write_text("def total(x): return 2 * x.sum(-1)")
    os._exit(1)
"""
    mine.write("edited.py", edits_itself)
    config = json.dumps({"suites": [{**SUMS, "kernels": ["numpy:edited.py:total"]}]})
    done = mine.run(
        "sweep", mine.write("c.yaml", config), "-o", "run.h5", "-j", 1, env=ENV, status=2
    )
    assert "has changed during the run" in done.stderr
    (group,) = mine.json("summary", "run.h5", status=1)["groups"]
    assert (group["verdicts"]["crash"], group["verdicts"]["bug"]) == (1, 0)


def test_an_edit_within_the_second_is_not_hidden_by_cached_code(mine):
    path = mine.folder / "mine.py"
    py_compile.compile(path, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    written = path.stat()
    path.write_text(KERNELS.replace("* 1", "* 2"))
    os.utime(path, ns=(written.st_atime_ns, written.st_mtime_ns))
    replay = ("replay", "sum rows=2 cols=5", "-k", "numpy:mine.py:total")
    assert mine.json(*replay, env=ENV, status=1)["verdict"] == "bug"


def test_a_wrong_baseline_leads_the_answer(tool):
    suite = {**SUMS, "kernels": ["fused"], "against": "planted:dropped-tail"}
    run = tool.sweep({"suites": [suite | {"op": "softmax", "shape": {"rows": 1, "cols": 8}}]})
    tool.run("summary", run)
    suite |= {
        "op": "softmax",
        "against": "planted:missed-rescale",
        "shape": {"rows": 1, "cols": 99},
    }
    run = tool.sweep({"suites": [suite]}, output="wrong.h5")
    for command in ("summary", "recommend"):
        alarm = tool.json(command, run, status=1)["alarms"][0]
        assert alarm["text"].startswith("bug in planted:missed-rescale, the `against` kernel")


def test_save_replaces_only_another_case_file(tool):
    run = tool.sweep({"suites": [{**SUMS, "kernels": ["fused"]}]})
    before = run.read_bytes()
    replay = ("replay", "sum rows=1 cols=2", "-k", "fused", "--save")
    tool.run(*replay, run, status=2)
    assert run.read_bytes() == before
    tool.run(*replay, "case.safetensors")
    tool.run(*replay, "case.safetensors")
    tool.run("replay", "case.safetensors", "-k", "fused", "--save", "case.safetensors", status=2)


def test_an_endless_file_is_refused(tool):
    assert "larger than" in tool.run("judge", "/dev/zero", status=2).stderr


def test_an_operand_or_option_that_would_be_ignored_is_refused(tool):
    ones = np.ones((2, 2), "f4")
    np.savez(tool.folder / "product.npz", a=ones, b=ones, bias=ones[0], d=3 * ones)
    product = ("judge", "product.npz", "--op", "matmul")
    assert '"bias"' in tool.run(*product, status=2, env=ENV).stderr

    statistics = {"running_mean": 0 * ones[0], "running_var": ones[0]}
    np.savez(tool.folder / "eval.npz", x=ones, y=ones, **statistics)
    judge = ("judge", "eval.npz", "--op", "batch_norm", "--option", "eps=0")
    assert "training=false" in tool.run(*judge, status=2, env=ENV).stderr
    tool.run(*judge, "--option", "training=false", env=ENV)

    for axis, status in (("2", 2), ("-1", 0)):
        shapes = {"x": ([1, 1], [0, 4]), "y": ([1], [4, 8])}
        header = {
            n: {"dtype": "F32", "shape": s, "data_offsets": o} for n, (s, o) in shapes.items()
        }
        text = json.dumps(header | {"__metadata__": {"op": "sum", "dim": axis}}).encode()
        (tool.folder / "sum").write_bytes(len(text).to_bytes(8, "little") + text + bytes(8))
        tool.run("judge", "sum", status=status)


@pytest.mark.parametrize(("name", "eps"), [("eps", [3.0]), ("kwargs.eps", 3.0)])
def test_an_option_in_another_form_is_not_passed_over(tool, name, eps):
    """Under eps = 3, the RMS norm of ones is 1 / sqrt(1 + 3)."""
    ones = np.ones((2, 4), "f4")
    np.savez(tool.folder / "norm.npz", x=ones, y=ones / 2, **{name: eps})
    judge = ("judge", "norm.npz", "--op", "rms_norm")
    assert tool.json(*judge, env=ENV)["verdict"] == "ok"
    assert tool.json(*judge, "--option", "eps=1", status=1, env=ENV)["verdict"] == "bug"


def test_the_gradient_of_an_absent_weight_has_the_storage_dtype(tool):
    case = "rms_norm_backward dtype=f16 rows=2 cols=3 weight=none dtypes.weight=f32"
    outputs = tool.json("replay", case, "-k", "fused")["outputs"]
    assert {output["dtype"] for output in outputs} == {"f16"}


def test_the_script_for_a_wrong_dtype_fails_until_it_is_mended(mine):
    config = {"suites": [{**SUMS, "kernels": ["numpy:mine.py:wide_total"]}]}
    path = mine.write("fuzz.yaml", json.dumps(config))
    mine.run("fuzz", path, "-o", "found", "--cases", 5, "--first", env=ENV, status=1)
    script = [sys.executable, "-B", mine.folder / "found" / "finding-1.py"]
    assert b"float64" in subprocess.run(script, capture_output=True, check=False).stderr
    mine.write("mine.py", KERNELS.replace("f8", "f4"))
    subprocess.run(script, check=True)
