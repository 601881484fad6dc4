"""What is advised where assertions share a number, and how it is said."""

import copy
import re

import pytest
from sweeping import Suite, changed_lines

LIBRARY = """
import numpy as np

def check(a, b, size, atol):
    np.testing.assert_allclose(a, b, atol=atol * size, rtol=0)
"""
# The output's size is the seed's first draw, which is 0.64 as written.
BY_SEED = """
import numpy as np, project

def check(small):
    size = 1e-3 if small(np.random.default_rng(0).uniform()) else 1
    np.testing.assert_allclose(*project.pair(size=size, error=1e-6), atol=0.01)

def test_mostly():
    check(lambda draw: draw < 0.75)

def test_always():
    check(lambda draw: True)

def test_not_as_written():
    check(lambda draw: not 0.5 < draw < 0.75)

def test_constant():
    np.testing.assert_allclose(1e-9, 1e-9, atol=1)
"""


def words_of(done):
    return " ".join(done.stdout.split())


@pytest.fixture(scope="module")
def shared(shared_tool):
    suite = Suite(shared_tool, "shared")
    (shared_tool.folder / "site-packages").mkdir()
    shared_tool.write("site-packages/library.py", LIBRARY)
    shared_tool.write("pytest.ini", "[pytest]\npythonpath = site-packages\n")
    suite.before = suite.path.read_text()
    suite.sweep(80, status=1)
    suite.said = words_of(shared_tool.run("recommend", "run.h5"))
    suite.apply_patch()
    suite.after = suite.path.read_text()
    return suite


def said_of(suite, row):
    """What `recommend` says of the row's line."""
    return re.findall(
        rf"(?<!at ){suite.file}:{row['line']} (.*?)(?= (?<!at )(?<!edit )test_|$)", suite.said
    )


def test_just_the_marked_lines_change(shared):
    marked = [line for line in shared.before.splitlines() if line.endswith("# patched")]
    assert changed_lines(shared.before, shared.after) == marked


def test_a_vacuous_call_gets_a_number_of_its_own(shared):
    assert re.search(r"atol=2\.?\d?e-8 if dtype == np.float16 else atol\)", shared.after)
    assert re.search(r"size=1e-4\), atol=2\.?\d?e-8, rtol=0", shared.after)


def test_patched_calls_pass_fresh_seeds_and_are_not_vacuous(shared):
    fresh = copy.copy(shared)
    select = ["-k", "rows or variable or alike or beside or headroom or idle"]
    fresh.sweep(60, "--seed", 1, select=select, output="fresh.h5", status=0)
    assert not fresh.tool.run("recommend", "fresh.h5", "--format", "patch").stdout


def test_a_call_that_cannot_be_patched_gets_its_own_value(shared):
    for row in shared.rows("test_branches")[2:]:
        assert row["vacuous"] and row["recommended"]["atol"] < 3e-8
        assert all("by hand at this call" in text for text in said_of(shared, row))


def test_a_value_by_hand_holds_for_each_test_of_its_line(shared):
    (text,) = said_of(shared, shared.rows("test_no_edit_is_safe")[-1])
    assert re.search(r"should be atol=2\.?\d?e-07, .*; set that by hand at this call, not at", text)


def test_a_shared_number_is_said_once(shared):
    first, second = shared.rows("test_alike")
    assert said_of(shared, first)[0].startswith(f"(and {second['line']}) atol=5 should")
    assert not said_of(shared, second)


def test_what_stays_vacuous_is_told(shared):
    (text,) = said_of(shared, shared.rows("test_sizes_at_one_call")[0])
    assert "1 assertion would still be vacuous" in text


def test_a_heavy_tail_has_its_replay_in_the_advice(shared):
    tail = shared.rows("test_call_with_a_tail")[1]["heavy_tail"]
    assert tail["replay"] in shared.said


def test_a_number_is_not_raised_for_the_last_of_its_headroom(shared):
    advice = shared.row("test_nearly_enough_headroom")["recommended"]
    assert (advice["atol"], advice["rtol"]) == (1.8e-3, 0)
    headroom = shared.answer["promise"]["headroom"]
    assert 1.5 <= headroom <= 1.8 and f"Each has {headroom} times" in shared.said


def test_an_rtol_that_adds_nothing_stays(shared):
    assert shared.row("test_idle_rtol")["recommended"]["rtol"] == 2e-9


def test_a_scaled_number_gets_a_factor(shared):
    texts = said_of(shared, shared.rows("test_scaled_by_a_library")[0])
    assert "another assertion computes" in texts[0]
    assert re.search(r"or 0\.00[56]\d? times what it is", texts[1])


def test_a_kernel_that_may_not_run_is_pointed_out(shared):
    assert "check that the kernel runs" in said_of(shared, shared.row("test_far_too_loose"))[0]
    line = shared.row("test_exact_metric")["line"]
    assert f"kernel runs: {shared.file}:{line}." in " ".join(shared.answer["notes"])


def test_integers_get_no_tolerance(shared):
    assert shared.row("test_integers")["why_not_recommended"] == "it compares integers"


def test_the_next_command_keeps_the_request(shared):
    said = words_of(shared.tool.run("recommend", "run.h5", "--rate", "0.1", "--headroom", 3))
    assert said.endswith("run.h5 --rate 0.1 --headroom 3 --format patch | git apply")


def test_vacuity_under_the_tests_own_seed(tool):
    suite = Suite(tool, "shared")
    suite.path.write_text(BY_SEED)
    suite.sweep(60, status=1)
    vacuous = {row["test"].split("::")[1] for row in suite.answer["assertions"] if row["vacuous"]}
    assert vacuous == {"test_always", "test_constant"}
    said = words_of(tool.run("summary", "run.h5", status=1))
    assert "own seed, though not under all: test_shared.py:6." in said
    assert said.index("on values up to") < said.index("on constant values")
    assert "Not swept: 1 with constant data." in said
