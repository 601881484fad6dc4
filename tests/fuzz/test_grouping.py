"""Distinct faults are distinct findings, with the gravest first, and one fault is one finding."""

import pytest
from providers.outcomes import python_with
from searches import HERE, PYTHON, replay_status, run_script, search

ONE_JOB = ("--jobs", 1)
# The statistics' rounding overflows f16 where the variance is tiny, which is a fault of its own.
ROUNDED = {
    "dtype": "f16",
    "options": {"saved": "recomputed", "eps": 1e-3},
    "inputs": {"x": "normal", "dy": "normal", "weight": "normal"},
}


def findings_of(tool, op, name, seed, **suite):
    kernel = f"numpy:{HERE / 'callables.py'}:{name}"
    return search(tool, op, kernel, "--cases", 600, "--seed", seed, *ONE_JOB, **suite)["findings"]


def error_of(finding):
    actual, expected = finding["worst"]["actual"], finding["worst"]["expected"]
    return abs(actual - expected) / abs(expected)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_rounding_does_not_swallow_a_gross_fault_of_the_same_output(tool, seed):
    name = "rounded_and_third_sample_lost"
    gross, slight = findings_of(tool, "group_norm_backward", name, seed, **ROUNDED)
    assert "n is over 2" in gross["needs"]
    assert (gross["worst"]["output"], error_of(gross)) == ("dx", 1)
    assert "n is over" not in slight["needs"]


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("fault", ["long_dbias_doubled", "dbias_a_tenth_off"])
def test_a_rounding_does_not_swallow_a_fault_of_another_output(tool, fault, seed):
    name = f"rounded_and_{fault}"
    gross, slight = findings_of(tool, "group_norm_backward", name, seed, **ROUNDED)
    assert gross["worst"]["output"] == "dbias"
    assert "dbias" not in slight["outputs"]


@pytest.mark.parametrize("seed", [1, 2])
def test_a_rounding_alone_is_one_finding(tool, seed):
    name = "rounded_group_norm_backward"
    assert len(findings_of(tool, "group_norm_backward", name, seed, **ROUNDED)) == 1


def test_a_fault_of_permuted_inputs_is_not_one_of_ignored_strides(tool):
    suite = {"dtype": "f32", "inputs": "normal"}
    found = findings_of(tool, "matmul", "two_faults_of_layout", 1, **suite)
    assert sorted("permuted" in finding["needs"] for finding in found) == [False, True]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_faults_that_need_different_dims_are_two_findings(tool, seed):
    suite = {"dtype": "f32", "shape": {"rows": "1..4", "cols": "1..64"}}
    found = findings_of(tool, "sum", "sum_with_two_faults_of_shape", seed, **suite)
    assert sorted(finding["needs"].split()[2] for finding in found) == ["cols", "rows"]
    assert [run_script(tool, finding).returncode for finding in found] == [1, 1]


def test_a_trigger_that_is_grouped_with_another_has_its_own_replay_line(tool):
    suite = {"dtype": "f32", "shape": {"rows": 1, "cols": "1..12"}, "inputs": "normal"}
    (finding,) = findings_of(tool, "sum", "sum_with_two_faults_of_width", 1, **suite)
    (line,) = finding["other_replays"]
    assert "cols=5" in finding["case"] and "cols=9" in line
    assert replay_status(tool, {"replay": line}) == 1
    again = ("fuzz", "fuzz.yaml", "-o", "found", "--cases", 600, "--seed", 1, *ONE_JOB, "-v")
    shown = tool.run(*again, status=1, env=PYTHON).stdout
    assert "may have another cause" in shown and line in shown


def test_another_trigger_whose_case_has_no_text_is_replayed_from_a_file(tool):
    flags = ("--cases", 2000, "--seed", 1, *ONE_JOB)
    kernel = "planted:one-pass-variance"
    found = search(tool, "var_mean", kernel, *flags, precision="fused")["findings"]
    lines = [line for finding in found for line in finding["other_replays"]]
    assert any("found/trigger-" in line for line in lines)
    assert {replay_status(tool, {"replay": line}) for line in lines} == {1}
    search(tool, "var_mean", "fused", "--cases", 1, "--replace-stale", *ONE_JOB, status=0)
    assert not list((tool.folder / "found").glob("trigger-*"))


def test_pytorchs_two_faults_of_layout_in_batch_norm_backward(tool):
    env = python_with("torch")
    flags = ("--cases", 3000, "--seed", 1, *ONE_JOB)
    suite = {"dtype": "f32", "status": (0, 1), "env": env}
    found = search(tool, "batch_norm_backward", "torch", *flags, **suite)["findings"]
    if not any(finding["version"].startswith("torch 2.13.") for finding in found):
        pytest.skip("these faults are those of PyTorch 2.13")
    (weight,) = [finding for finding in found if "weight is not contiguous" in finding["needs"]]
    (permuted,) = [finding for finding in found if "permuted" in finding["needs"]]
    assert weight["outputs"] == ["dx"]
    assert "dbias" in permuted["outputs"]
