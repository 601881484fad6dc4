"""diff finds what changed, and where, and stays quiet about chance."""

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
    assert comparison(tool, sums, "new.h5")["time"]["ratio"] == pytest.approx(1.5)
    assert "slower" in tool.run("diff", sums, "new.h5", "--speed", status=1).stdout


def test_two_kernels_of_one_run(tool):
    kernels = ["fused", "unfused", "planted:narrow-accumulator"]
    run = tool.sweep({"suites": [{**SUM, "kernels": kernels, "dtype": "bf16", "cases": 100}]})
    assert "--old and --new" in tool.run("diff", run, status=2).stderr
    tool.run("diff", run, "--old", "fused", "--new", "unfused")
    text = tool.run("diff", run, "--old", "fused", "--new", kernels[2], status=1).stdout
    assert text.startswith("Regression") and "tolsweep replay" in text


def test_runs_that_cannot_be_compared_are_explained(tool, sums):
    other = tool.sweep({"suites": [{**SUM, "inputs": "uniform(0,1)", "cases": 20}]}, output="o.h5")
    assert "`inputs` was" in tool.run("diff", sums, other, status=2).stderr
    few = tool.sweep({"suites": [{**SUM, "cases": 3}]}, output="few.h5")
    assert "too few" in tool.run("diff", sums, few, status=3).stderr
