"""Each form of assertion is found, and fails as often as the mathematics says."""

import subprocess

import pytest
from sweeping import Suite, is_plausible, python_with

HELPER = "project.expect_near:mine,theirs,slack"


@pytest.fixture(scope="module")
def forms(shared_tool):
    suite = Suite(shared_tool, "forms")
    suite.sweep(200, "--helper", HELPER, status=1)
    return suite


def check_flaky_rows(suite):
    for row in suite.answer["assertions"]:
        if row["flaky"]:
            assert is_plausible(row, 0.2), row
            low, high = row["rate_interval"]
            assert low < row["failures"] / row["trials"] < high


def test_each_line_gets_its_state(forms):
    assert forms.found() == forms.marks()


def test_flake_rates(forms):
    check_flaky_rows(forms)


def test_tolerances_in_use(forms):
    special = {"test_baseline", "test_decibels", "test_other_failure", "test_cosine"}
    special |= {"test_decimals", "test_math_relative", "test_formula_in_a_loop"}
    special |= {"test_decibels_by_another_name"}
    rows = [r for r in forms.answer["assertions"] if r["test"].split("::")[-1] not in special]
    assert {row["atol"] for row in rows} == {8e-4}
    assert (forms.row("test_cosine")["atol"], forms.row("test_cosine")["form"]) == (0.99, "lower")
    assert [row["atol"] for row in forms.rows("test_decimals")] == [1.5e-3, 1.5e-3]
    assert forms.row("test_math_relative")["rtol"] == 8e-4


def test_decibels_are_known_by_their_logarithm(forms):
    assert forms.row("test_decibels_by_another_name")["looser_by"] == pytest.approx(0.8, abs=0.05)


def test_a_tolerance_that_is_computed_has_one_row(forms):
    assert len(forms.rows("test_formula_in_a_loop")) == 1


def test_what_was_not_measured_is_told(forms):
    assert forms.answer["unmeasured_tests"] == 4
    assert any("a failure there still counts" in note for note in forms.answer["notes"])
    assert any("assert_mostly" in note for note in forms.answer["notes"])


def test_a_helper_that_is_not_declared_fails_as_a_whole(tool):
    suite = Suite(tool, "forms")
    suite.sweep(50, select=["-k", "declared or test_numpy"], status=1)
    row = suite.row("test_declared_check")
    assert "cannot read" in row["why_not_recommended"]
    assert (row["form"], row["atol"], row["flaky"]) == ("other", None, True)
    assert row["failure"]["replay"].endswith("::test_declared_check")


def test_generated_tests_can_be_patched(tool):
    suite = Suite(tool, "generated")
    suite.sweep(100, "--rate", 0.1, status=1)
    assert suite.found() == suite.marks()
    assert all(row["recommended"]["patched"] for row in suite.answer["assertions"])


def test_jax(tool):
    suite = Suite(tool, "with_jax", "jax")
    suite.sweep(100, status=1)
    assert suite.found() == suite.marks()
    check_flaky_rows(suite)


def test_pytorch(tool):
    suite = Suite(tool, "with_torch", "torch")
    suite.sweep(100, status=1)
    assert suite.found() == suite.marks()
    check_flaky_rows(suite)
    defaults = {row["dtype"]: row["rtol"] for row in suite.rows("test_tree_with_defaults")}
    assert defaults == {"bfloat16": 1.6e-2, "float16": 1e-3}
    assert not any(test["import_draws"] for test in suite.answer["tests"])
    assert suite.row("test_indices")["recommended"] is None
    assert "1 failed" in suite.shell(suite.row("test_assert_close")["failure"]["replay"]).stdout


REDUCTION = """
import ctypes, sys, torch
from tolsweep.suites import on_card, wire
library = ctypes.CDLL(sys.argv[1])
measure = library.ts_python_measure_reduced
measure.restype, measure.argtypes = {n: (r, a) for n, r, a in wire._SIGNATURES}["measure_reduced"]
on_card._CHUNK = 1000
torch.manual_seed(0)

def share(a, b, atol, rtol):
    reduced = on_card.reduce_on_card(a, b)
    assert len(reduced) < a.numel() / 4
    return measure(b"float32", reduced.data_ptr(), len(reduced), atol, rtol)

b = torch.randn(100, 100).T
a = b * (1 + 1e-3 * torch.randn(100, 100)) + 1e-5 * torch.randn(100, 100)
a[0, 0] = b[0, 0] = float("inf")
for atol, rtol in [(1e-3, 0), (1e-5, 1e-3), (1e-9, 1e-2)]:
    exact = ((a - b).double().abs() / (atol + rtol * b.double().abs())).nan_to_num(0).max()
    assert exact * (1 - 1e-6) <= share(a, b, atol, rtol) <= exact * (1 + 1 / 32)
digest = on_card.reduce_on_card(a, b)[1]
a[5, 5], a[5, 6] = a[5, 6].clone(), a[5, 5].clone()
assert on_card.reduce_on_card(a, b)[1] != digest
a[1, 1] = float("nan")
assert share(a, b, 1, 1) == float("inf")
"""


def test_the_reduction_for_a_card_never_understates(tool):
    """It is plain PyTorch, so it runs on the CPU too."""
    private = tool.build / "lib/tolsweep"
    command = [python_with("torch"), "-B", "-c", REDUCTION, private / "tolsweep-pytest.so"]
    subprocess.run(command, cwd=private / "python", check=True)


INTERPRETED = """
import torch, triton.runtime.interpreter

def test_sine():
    x = torch.randn(8, dtype=torch.{dtype})
    torch.testing.assert_close(x.sin(), x.double().sin().to(x.dtype))
"""


@pytest.mark.parametrize(("dtype", "warnings"), [("bfloat16", 1), ("float16", 0)])
def test_bf16_in_tritons_interpreter_is_warned_of(tool, dtype, warnings):
    env = {"TOLSWEEP_PYTHON": python_with("torch", "triton"), "TRITON_INTERPRET": "1"}
    tests = tool.write("test_sine.py", INTERPRETED.format(dtype=dtype))
    done = tool.run("pytest", "-o", "run.h5", "--trials", 3, "-j", 1, "--", tests, env=env)
    assert done.stderr.count("warning: Triton's interpreter") == warnings
