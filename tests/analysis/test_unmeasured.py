"""Work that a kernel declined or left out is neither promised nor passed."""

import pytest
from providers.outcomes import python_with

KERNELS = """
import numpy as np

def whole(x):
    powers = np.exp(x.astype("f8"))
    return (powers / powers.sum(-1, keepdims=True)).astype(x.dtype)

def narrow(x):
    return whole(x) if x.shape[1] <= 16 else NotImplemented

def single(x):
    return whole(x) if x.dtype == np.float32 else NotImplemented

def never(x):
    return NotImplemented

def norm(x, weight, eps):
    rstd = (np.square(x.astype("f8")).mean(-1) + eps) ** -0.5
    return {"y": (x * rstd[:, None] * weight).astype(x.dtype), "rstd": rstd.astype("f4")}

def only_rstd(x, weight, eps):
    return {"rstd": norm(x, weight, eps)["rstd"]}

def y_if_narrow(x, weight, eps):
    return (norm if x.shape[1] <= 16 else only_rstd)(x, weight, eps)

def only_y(x, weight, eps):
    return norm(x, weight, eps)["y"]
"""
FORMATS = ("torch", "numpy", "opinfo", "jax", "gtest", "c", "yaml", "markdown")


def sweep(tool, names, op="softmax", output="run.h5", seed=0, **more):
    tool.write("mine.py", KERNELS)
    suite = {"op": op, "kernels": [f"numpy:mine.py:{name}" for name in names], "cases": 600}
    suite.update(shape={"rows": 2, "cols": "2..64"}, **more)
    return tool.sweep({"seed": seed, "suites": [suite]}, output=output, env=python_with("numpy"))


def words(text):
    return " ".join(text.split())


def test_no_format_promises_the_shapes_that_were_declined(tool):
    run = sweep(tool, ["narrow"])
    (answer,) = tool.json("recommend", run)["recommendations"]
    assert answer["cases"] + answer["declined"] == 600 and "cols 2..16" in answer["shapes"]
    share = f"declined {answer['declined'] / 600:.0%} of the cases"
    for flags in [(), *(("--format", name) for name in FORMATS)]:
        text = words(tool.run("recommend", run, *flags).stdout)
        assert share in text and "cols 2..16" in text and "2..64" not in text, flags
    tool.run("report", run)
    assert share in (tool.folder / "report.html").read_text()


@pytest.mark.parametrize(("name", "dtype"), [("never", "f32"), ("single", "f16")])
def test_a_kernel_that_declines_a_whole_dtype_is_no_success(tool, name, dtype):
    run = sweep(tool, ["whole", name], dtype=["f32", "f16"])
    for command in (["recommend"], ["audit", "--rule", "torch"], ["summary", "--strict"]):
        assert f"{name}, {dtype}" in tool.run(*command, run, status=3).stderr
        tool.run(*command, run, "-k", "numpy:mine.py:whole", "--json", status=(0, 3))
    for syntax in FORMATS:
        assert "declined all" in tool.run("recommend", run, "--format", syntax, status=3).stdout
    assert f"{name}, {dtype} was not measured" in words(tool.run("summary", run).stdout)
    tool.run("summary", run, "--strict", "-k", "numpy:mine.py:whole")


@pytest.mark.parametrize("seed", [0, 1], ids=["paired", "unpaired"])
@pytest.mark.parametrize(
    ("op", "old", "new"), [("rms_norm", "norm", "only_rstd"), ("softmax", "whole", "narrow")]
)
def test_an_output_that_is_no_longer_given_is_a_regression(tool, op, old, new, seed):
    before = sweep(tool, [old], op, "old.h5")
    after = sweep(tool, [new], op, "new.h5", seed)
    (pair,) = tool.json("diff", before, after, status=1)["comparisons"]
    assert [(lost["output"], lost["old"]) for lost in pair["dropped"]] == [("y", 0)]
    text = tool.run("diff", before, after, status=1).stdout
    assert text.startswith("Regression") and "Cases with no y: 0 before" in text
    assert not tool.json("diff", after, before, status=(0, 1))["comparisons"][0]["dropped"]


def test_an_output_that_comes_only_sometimes_is_promised_only_there(tool):
    run = sweep(tool, ["y_if_narrow"], "rms_norm")
    (joint,) = tool.json("recommend", run)["recommendations"]
    assert "(rstd only)" in joint["scope"] and "gave y, so nothing is promised" in joint["scope"]
    y, rstd = tool.json("recommend", run, "--by", "output")["recommendations"]
    assert "cols 2..16" in y["shapes"] and "cols 2..64" in rstd["shapes"]


def test_another_kernel_need_not_save_statistics(tool):
    run = sweep(tool, ["norm", "only_y"], "rms_norm")
    assert tool.run("diff", run).stdout.startswith("No regression")
    scopes = [answer["scope"] for answer in tool.json("recommend", run)["recommendations"]]
    assert ["rms_norm (y only)" in scope for scope in scopes] == [False, True]
