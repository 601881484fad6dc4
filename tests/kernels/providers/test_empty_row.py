"""Softmax's `empty_row`: a convention, which only the user sets and no kernel has to take."""

import json

import pytest
from providers.outcomes import python_with, rows

ENV = python_with("numpy")
MASKED = "softmax rows=3 cols=300 x=normal(special={},where=one-row) empty_row={}"
KERNELS = """
import numpy as np

def plain(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)

def safe(x):
    return np.where(np.isneginf(x).all(-1, keepdims=True), 0, plain(x))

def hides_nan(x):
    return np.nan_to_num(plain(x))

def either(x, empty_row="nan"):
    return safe(x) if empty_row == "zero" else plain(x)

def forwards(x, **params):
    return plain(x, **params)

def insists(x, empty_row):
    return plain(x)
"""


def verdict(tool, kernel, special, empty_row, env=ENV):
    tool.write("k.py", KERNELS)
    case = MASKED.format(special, empty_row)
    return tool.json("replay", case, "-k", kernel, env=env, status=(0, 1))["verdict"]


@pytest.mark.parametrize(
    ("function", "special", "empty_row", "expected"),
    [
        ("safe", "-inf", "zero", "ok"),
        ("safe", "-inf", "nan", "bug"),
        ("plain", "-inf", "zero", "bug"),
        ("hides_nan", "nan", "zero", "bug"),
        ("either", "-inf", "zero", "ok"),
        ("either", "-inf", "nan", "ok"),
        ("forwards", "-inf", "nan", "ok"),
    ],
)
def test_a_function_is_held_to_what_is_stated(tool, function, special, empty_row, expected):
    assert verdict(tool, f"numpy:k.py:{function}", special, empty_row) == expected


def test_a_parameter_for_it_needs_a_default(tool):
    tool.write("k.py", KERNELS)
    done = tool.run(
        "replay", "softmax rows=1 cols=2", "-k", "numpy:k.py:insists", env=ENV, status=2
    )
    assert "give it a default" in done.stderr


@pytest.mark.parametrize("kernel", ["fused", "unfused", "torch"])
def test_our_kernels_follow_it(tool, kernel):
    env = python_with("torch") if kernel == "torch" else ENV
    for special in ("-inf", "nan", "inf"):
        assert verdict(tool, kernel, special, "zero", env) == "ok"


def test_a_case_file_keeps_it(tool):
    tool.run("replay", MASKED.format("-inf", "zero"), "-k", "fused", "--save", "case")
    assert tool.json("judge", "case")["verdict"] == "ok"


def test_a_run_has_it_only_where_it_is_stated(tool):
    def sweep(output, **more):
        suite = {"op": "softmax", "kernels": ["fused"], "unstated": "wild", "cases": 200, **more}
        run = tool.sweep({"max_case_bytes": "16k", "suites": [suite]}, output=output)
        assert "bug" not in {row.verdict for row in rows(run)}
        lines = tool.run("export", output, "--format", "jsonl").stdout.splitlines()
        return {json.loads(line).get("option_empty_row") for line in lines}

    assert sweep("a.h5") == {None}
    assert sweep("b.h5", options={"empty_row": ["nan", "zero"]}) == {"nan", "zero"}
