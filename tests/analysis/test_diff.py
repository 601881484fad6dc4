"""diff finds what changed, and where, and stays quiet about chance."""

import sys

import numpy as np
import pytest
from forgery import change, forged, rows_of_cases, scale_errors

SUITE = {"op": "layer_norm", "kernels": ["fused"], "shape": {"rows": 2, "cols": 8}, "cases": 1000}
SUM = {"op": "sum", "kernels": ["fused"], "shape": {"rows": 4, "cols": "8..64"}, "cases": 2000}


@pytest.fixture(scope="module")
def seeds(shared_tool):
    return [shared_tool.sweep({"seed": i, "suites": [SUITE]}, output=f"{i}.h5") for i in range(12)]


@pytest.fixture(scope="module")
def sums(shared_tool):
    return shared_tool.sweep({"suites": [SUM]}, output="sums.h5")


def comparison(tool, *args, status=0):
    (pair,) = tool.json("diff", *args, status=status)["comparisons"]
    return pair


def test_another_seed_is_no_regression(tool, seeds):
    pairs = zip(seeds[::2], seeds[1::2], strict=True)
    answers = [tool.json("diff", old, new, status=(0, 1)) for old, new in pairs]
    assert sum(answer["regression"] for answer in answers) <= 1
    assert not answers[0]["comparisons"][0]["paired"]


@pytest.mark.parametrize("seed", [0, 1])
def test_a_rise_of_a_fifth_is_caught_paired_or_not(tool, seeds, seed):
    with forged(seeds[seed], tool.folder / "new.h5") as run:
        scale_errors(run, 1.2)
    pair = comparison(tool, seeds[0], "new.h5", status=1)
    assert pair["paired"] == (seed == 0)
    assert pair["outputs"][0]["ratio"] == pytest.approx(1.2, rel=0.05)
    assert comparison(tool, "new.h5", seeds[0])["outputs"][0]["change"] == "better"
    tool.run("diff", seeds[0], "new.h5", "--min-change", "60%")


def test_a_small_change_is_under_the_threshold(tool, sums):
    with forged(sums, tool.folder / "new.h5") as run:
        scale_errors(run, 1.03)
    tool.run("diff", sums, "new.h5")
    tool.run("diff", sums, "new.h5", "--min-change", 0.01, status=1)


def test_a_gross_change_shows_in_ten_cases(tool):
    suites = [{**SUITE, "name": f"suite{i}", "cases": 10} for i in range(8)]
    old = tool.sweep({"suites": suites})
    with forged(old, tool.folder / "new.h5") as run:
        scale_errors(run, np.linspace(5, 10, 30), slice(0, 30))
    tool.run("diff", old, "new.h5", status=1)


def test_it_says_where(tool, sums):
    with forged(sums, tool.folder / "new.h5") as run:
        scale_errors(run, 1.2, rows_of_cases(run, run["cases/dim_cols"][:] > 54))
    (output,) = comparison(tool, sums, "new.h5", status=1)["outputs"]
    assert output["ratio"] < 1.05 and output["where"]["text"].startswith("cols >= ")


def test_rare_large_errors_are_caught(tool, sums):
    with forged(sums, tool.folder / "new.h5") as run:
        scale_errors(run, 50, slice(None, None, 100))
    (output,) = comparison(tool, sums, "new.h5", status=1)["outputs"]
    assert output["ratio"] < 1.05 and output["tail"]["change"] == "worse"


def test_one_new_crash_on_the_same_inputs_is_a_regression(tool, sums):
    with forged(sums, tool.folder / "new.h5") as run:
        change(run, "results/verdict", 5, b"crash")
    assert comparison(tool, sums, "new.h5", status=1)["findings"]["new"] == 1
    tool.run("diff", "new.h5", "new.h5")


def test_speed_gates_only_on_request(tool, sums):
    with forged(sums, tool.folder / "new.h5") as run:
        change(run, "results/seconds", slice(None), lambda seconds: seconds * np.float32(1.5))
    assert comparison(tool, sums, "new.h5")["seconds"]["ratio"] == pytest.approx(1.5)
    assert "slower" in tool.run("diff", sums, "new.h5", "--speed", status=1).stdout


def test_two_kernels_of_one_run(tool):
    kernels = ["fused", "unfused", "planted:narrow-accumulator"]
    run = tool.sweep({"suites": [{**SUM, "kernels": kernels, "dtype": "bf16", "cases": 100}]})
    assert "--old and --new" in tool.run("diff", run, status=2).stderr
    tool.run("diff", run, "--old", "fused", "--new", "unfused")
    text = tool.run("diff", run, "--old", "fused", "--new", kernels[2], status=1).stdout
    assert text.startswith("Regression") and "tolsweep replay" in text


def test_strict_counts_a_new_suspect(tool, sums):
    with forged(sums, tool.folder / "new.h5") as run:
        change(run, "results/verdict", 5, b"suspect")
    assert comparison(tool, sums, "new.h5")["findings"]["new"] == 0
    assert comparison(tool, sums, "new.h5", "--strict", status=1)["findings"]["new"] == 1


def test_a_change_under_one_setting_is_pinned_to_it(tool):
    tool.write("tuned.py", "def total(x, BLOCK, warps):\n    return x.sum(-1)\n")
    suite = {**SUM, "kernels": ["numpy:tuned.py:total"], "cases": 600}
    spaces = [{"BLOCK": [4, 8, 16], "warps": 1}, {"warps": 1, "BLOCK": [4, 8, 32]}]
    env = {"TOLSWEEP_PYTHON": sys.executable}
    old, other = (
        tool.sweep({"suites": [{**suite, "params": params}]}, output=f"{i}.h5", env=env)
        for i, params in enumerate(spaces)
    )
    with forged(other, tool.folder / "new.h5") as run:
        eights = run["cases/param_BLOCK"][:] == b"8"
        scale_errors(run, 1.5, rows_of_cases(run, eights))
    answer = tool.json("diff", old, "new.h5", "--by", "params", status=1)
    four, eight = answer["comparisons"]
    assert (four["params"], four["outputs"][0]["change"]) == ("warps=1 BLOCK=4", "same")
    assert eight["outputs"][0]["ratio"] == pytest.approx(1.5, rel=0.01)
    assert eight["new_cases"] == eights.sum()
    assert all(f"BLOCK={block}" in " ".join(answer["notes"]) for block in (16, 32))
    assert "f32, BLOCK=8, on" in tool.run("diff", old, "new.h5", "--by", "BLOCK", status=1).stdout


def test_runs_that_cannot_be_compared_are_explained(tool, sums):
    other = tool.sweep({"suites": [{**SUM, "inputs": "uniform(0,1)", "cases": 20}]}, output="o.h5")
    assert "`inputs` was" in tool.run("diff", sums, other, status=2).stderr
    few = tool.sweep({"suites": [{**SUM, "cases": 3}]}, output="few.h5")
    assert "too few" in tool.run("diff", sums, few, status=3).stderr
