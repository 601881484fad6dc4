"""A patch changes the right numbers, keeps its promise, and catches more."""

import copy
import re

import pytest
from sweeping import Suite, changed_lines

BY_HAND = {
    "test_module_constant": "did not run",
    "test_formula": "computed",
    "test_table": "table",
    "test_inside_a_helper": "inside a helper",
    "test_use_that_is_not_reached": "nothing was measured",
    "test_case_that_is_skipped": "1 test that did not run",
}


@pytest.fixture(scope="module")
def patched(shared_tool):
    suite = Suite(shared_tool, "spellings")
    suite.before = suite.path.read_text()
    suite.sweep(400)
    assert suite.path.read_text() == suite.before
    suite.apply_patch()
    return suite


def test_just_the_marked_lines_change(patched):
    marked = [line for line in patched.before.splitlines() if line.endswith("# patched")]
    assert changed_lines(patched.before, patched.path.read_text()) == marked


def test_the_rest_get_a_value_and_a_place(patched):
    for test, reason in BY_HAND.items():
        advice = patched.row(test)["recommended"]
        assert reason in advice["why_not_patched"] and 1e-6 < advice["atol"] < 1e-5, test
        assert re.search(r"0\.0|TABLE", patched.before.splitlines()[advice["line"] - 1]), test


def test_one_number_holds_for_all_that_it_serves(patched):
    (atol,) = {row["recommended"]["atol"] for row in patched.rows("test_one_number_for_many")}
    assert 2e-4 * 0.99 < atol < 3e-4  # the largest error is 1e-4, and the headroom is 2
    assert len({row["recommended"]["atol"] for row in patched.rows("test_column")}) == 2


def test_fresh_seeds_pass_and_a_small_defect_fails(patched, monkeypatch):
    answer = patched.tool.json("summary", "run.h5", status=1)
    assert answer["promise"] == {"rate": 0.01, "confidence": 0.95, "headroom": 2}
    fresh = copy.copy(patched)
    assert not any(
        r["failures"] for r in fresh.sweep(100, "--seed", 1, output="b.h5")["assertions"]
    )
    monkeypatch.setenv("KERNEL_GAIN", "1.001")
    selection = "-k 'literal or positional or wrapper or column or many or branch or bare'"
    assert "12 failed" in patched.pytest(patched.file, selection).stdout
    (patched.tool.folder / "test_old.py").write_text(patched.before)
    assert "12 passed" in patched.pytest("test_old.py", selection).stdout


def test_an_edited_file_gets_no_patch(patched):
    done = patched.tool.run("recommend", "run.h5", "--format", "patch", status=2)
    assert "has changed since the run" in done.stderr and not done.stdout


@pytest.mark.parametrize(
    "selection",
    [
        ["-k", "many and small"],
        ["-k", "many", "--deselect=test_spellings.py::test_one_number_for_many[large]"],
    ],
)
def test_a_number_is_left_if_some_of_its_tests_were_not_selected(tool, selection):
    suite = Suite(tool, "spellings")
    suite.sweep(50, select=selection)
    for row in suite.rows("test_one_number_for_many"):
        assert "1 test that did not run" in row["recommended"]["why_not_patched"]


def test_files_as_people_save_them(tool):
    suite = Suite(tool, "spellings")
    text = "import project\nfrom numpy.testing import assert_allclose\nATOL = 0.05\n"
    text += "def test_é():\n\tassert_allclose(*project.pair(), err_msg='é', atol=ATOL, rtol=.1)"
    suite.file = "test_a b.py"
    path = tool.folder / suite.file
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    suite.sweep(50)
    patch = tool.command("recommend", "run.h5", "--format", "patch")
    assert suite.shell(f"{' '.join(patch)} | git apply").returncode == 0
    assert len(changed_lines(text, path.read_text(encoding="utf-8-sig"))) == 2
    assert path.read_bytes().count(b"\r\n") == 4
    assert "1 passed" in suite.pytest(f"'{suite.file}'").stdout


def test_too_few_trials_give_no_patch(tool):
    suite = Suite(tool, "spellings")
    suite.sweep(100, select=["-k", "test_literal"])
    done = tool.run("recommend", "run.h5", "--format", "patch", "--rate", "1e-3", status=3)
    assert "--trials 39" in done.stderr and not done.stdout
    # After 75 trials with no failure, the rate is below 1 - 0.05 ** (1 / 75) = 3.92%.
    assert tool.json("recommend", "run.h5")["promise"]["rate"] == 0.04


def test_one_tolerance_holds_for_every_device(tool, monkeypatch):
    suite = Suite(tool, "spellings")
    for name, gain in (("fine", "1"), ("coarse", "1.0001")):
        monkeypatch.setenv("KERNEL_GAIN", gain)
        suite.sweep(60, "--device-name", name, select=["-k", "test_formula"], output=f"{name}.h5")
    tool.run("merge", "fine.h5", "coarse.h5", "-o", "run.h5")
    atols = [
        tool.json("recommend", "run.h5", *flags)["assertions"][0]["recommended"]["atol"]
        for flags in ([], ["--suite", "fine"])
    ]
    assert 4e-4 <= atols[0] < 5e-4 and 2e-6 * 0.9 <= atols[1] < 3e-6
