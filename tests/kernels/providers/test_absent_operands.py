"""A Python kernel that needs an operand which the case leaves out."""

import json

import pytest
from outcomes import python_with

ENV = python_with("numpy")
SOURCE = """
import numpy as np

def dweight(dy, x, rstd):
    return {"dweight": (dy.astype("f8") * x * rstd[:, None]).sum(0).astype(x.dtype)}

def needs_rstd(dy, x, weight, rstd, eps):
    return dweight(dy, x, rstd)

def checks_rstd(dy, x, weight, rstd):
    assert isinstance(rstd, np.ndarray)

def takes_all(**given):
    return dweight(given["dy"], given["x"], given["rstd"])

def recomputes(dy, x, weight, rstd, eps):
    return dweight(dy, x, (np.square(x, dtype="f8").mean(-1) + eps) ** -0.5)

def offers_default(dy, x, weight, rstd=None):
    return dweight(dy, x, rstd)

def takes_saved(dy, x, weight, rstd, saved):
    return dweight(dy, x, rstd)

def needs_weight(dy, x, weight, rstd):
    return dy * weight

def fails_otherwise(dy, x, weight, rstd):
    raise ValueError("for a reason of its own")
"""


@pytest.mark.parametrize(
    ("name", "words", "verdict", "message"),
    [
        ("needs_rstd", "saved=recomputed", "unsupported", "saved: given"),
        ("needs_rstd", "saved=given", "ok", ""),
        ("checks_rstd", "saved=recomputed", "unsupported", "leaves out rstd"),
        ("takes_all", "saved=recomputed", "unsupported", "leaves out rstd"),
        ("recomputes", "saved=recomputed", "ok", ""),
        ("offers_default", "saved=recomputed", "error", "TypeError"),
        ("takes_saved", "saved=recomputed", "error", "TypeError"),
        ("needs_weight", "weight=none", "unsupported", "leaves out weight"),
        ("fails_otherwise", "weight=none", "error", "of its own"),
    ],
)
def test_only_a_function_that_cannot_take_none_is_excused(tool, name, words, verdict, message):
    kernel = f"numpy:{tool.write('k.py', SOURCE)}:{name}"
    case = f"rms_norm_backward rows=3 cols=4 {words}"
    found = tool.json("replay", case, "-k", kernel, env=ENV, status=(0, 1, 3))
    assert found["verdict"] == verdict and message in (found["message"] or "")


def test_a_search_does_not_report_a_kernel_for_needing_its_statistic(tool):
    kernel = f"numpy:{tool.write('k.py', SOURCE)}:needs_rstd"
    suite = {"op": "rms_norm_backward", "kernels": [kernel], "dtype": "f32", "inputs": "normal"}
    config = tool.write("c.yaml", json.dumps({"suites": [{**suite, "dtypes": {"weight": "f32"}}]}))
    done = tool.run("fuzz", config, "-o", "found", "--cases", 200, "--jobs", 1, env=ENV)
    assert "leaves out" in done.stdout
