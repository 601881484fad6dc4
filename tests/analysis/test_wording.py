"""What the commands say of a run is true of it."""

import h5py
import pytest
from providers.outcomes import python_with

KERNELS = """
import numpy as np

def two_faults(x):
    y = x.sum(-1)
    return y * np.float32("nan") if x.shape[1] == 2 else y + 1

def raises(x):
    if x.shape[1] == 2:
        raise ValueError("two columns")
    return x.sum(-1)
"""


def sweep(tool, name):
    tool.write("mine.py", KERNELS)
    suite = {"op": "sum", "kernels": [f"numpy:mine.py:{name}"], "shape": {"cols": [2, 3, 4]}}
    return tool.sweep({"suites": [{**suite, "cases": 60}]}, env=python_with("numpy"))


def test_each_reason_is_blamed_for_its_own_bugs(tool):
    run = sweep(tool, "two_faults")
    with h5py.File(run) as stored:
        nans = int((stored["cases/dim_cols"][:] == 2).sum())
    (alarm,) = tool.json("summary", run, status=1)["alarms"]
    counts = {reason["reason"]: reason["cases"] for reason in alarm["reasons"]}
    assert counts == {"misplaced-nonfinite": nans, "past-bound": 60 - nans}
    assert f"In {60 - nans}, an error exceeds" in alarm["text"]
    assert f"in {nans}, a NaN or infinity" in alarm["text"]
    text = tool.run("summary", run, status=1).stdout
    assert all(reason["worst"]["replay"] in text for reason in alarm["reasons"])


@pytest.mark.parametrize("command", ["summary", "recommend"])
def test_a_traceback_keeps_its_lines(tool, command):
    text = tool.run(command, sweep(tool, "raises"), status=1).stdout
    assert "\\u000a" not in text and "\\n" not in text
    assert 'raise ValueError("two columns")' in [line.strip() for line in text.splitlines()]


def test_sweep_and_summary_count_alike(tool):
    suite = {"op": "layer_norm", "kernels": ["fused", "unfused"], "shape": {"cols": 9}, "cases": 10}
    config = tool.write("c.yaml", str({"suites": [suite]}))
    assert "Kernel calls: 20 ok." in tool.run("sweep", config, "-o", "run.h5").stdout
    assert tool.json("sweep", config, "-o", "run.h5")["verdicts"]["ok"] == 20
    assert "Kernel calls: 20 ok." in tool.run("summary", "run.h5").stdout
