"""A search says what it did not measure or vary, and tells a failure in the right words."""

import json

import pytest
from searches import HERE, PYTHON, run_script, saved, search, words_of

FLAGS = ("--cases", 60, "--jobs", 1)


def kernel(name):
    return f"numpy:{HERE / 'callables.py'}:{name}"


def fuzz(tool, config, status):
    path = tool.write("fuzz.yaml", json.dumps(config))
    return tool.run("fuzz", path, "-o", "found", *FLAGS, status=status, env=PYTHON)


def debias(step):
    shapes = {"dims": {"n": "1..8"}, "inputs": {"m": ["n"]}, "outputs": {"y": ["n"]}}
    return {"name": "debias", **shapes, "options": {"step": step}, "reference": kernel("debias")}


def debias_config(step, **suite):
    kernels = [kernel("debias_as_at_first")]
    suite = {"op": "debias", "kernels": kernels, "dtype": "f32", **suite}
    return {"ops": [debias(step)], "suites": [suite]}


@pytest.mark.parametrize(("other", "status"), [("fused", 3), ("planted:dropped-tail", 1)])
def test_a_kernel_that_declines_every_case_is_named(tool, other, status):
    suite = {"op": "sum", "kernels": [other, kernel("declines")], "dtype": "f32"}
    done = fuzz(tool, {"suites": [suite]}, status)
    assert f'{kernel("declines")} in "sum": every case was declined' in done.stderr
    measured, unmeasured = (target["unmeasured_because"] for target in saved(tool)["coverage"])
    assert measured is None
    assert unmeasured in done.stdout


def test_rules_that_were_never_tried_are_no_pass(tool):
    suite = {"op": "sum", "kernels": ["fused"], "dtype": "f32", "rules": ["torch"]}
    done = fuzz(tool, {"suites": [{**suite, "against": kernel("declines")}]}, 3)
    assert "no rule was tried" in done.stderr


def test_an_option_that_was_never_varied_is_named(tool):
    done = fuzz(tool, debias_config(1), 0)
    (target,) = saved(tool)["coverage"]
    assert list(target["unvaried_options"]) == ["step"]
    assert "step was never varied from 1: list its `values`" in done.stdout


def test_an_option_that_the_suite_states_needs_no_remark(tool):
    assert "never varied" not in fuzz(tool, debias_config(1, options={"step": 1}), 0).stdout


def test_an_option_that_the_kernel_lacks_is_named(tool):
    found = search(tool, "rms_norm", kernel("bare_rms_norm"), *FLAGS, dtype="f32", status=0)
    assert "declined" in found["coverage"][0]["unvaried_options"]["eps"]


def test_declared_values_are_drawn_and_shrinking_keeps_to_them(tool):
    config = debias_config({"default": 1, "values": [10, 3]})
    fuzz(tool, config, 1)
    (finding,) = saved(tool)["findings"]
    assert words_of(finding["case"])["step"] == "3"
    assert saved(tool)["coverage"][0]["unvaried_options"] == {}
    assert "AssertionError: got" in run_script(tool, finding).stderr
    fuzz(tool, config, 1)
    other = debias_config({"default": 1, "values": [10]})
    assert "another config" in fuzz(tool, other, 2).stderr


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"values": [2]}, "no `default`"),
        ({"default": 1, "values": [1.5]}, "whole"),
        ({"default": 1, "values": "1..9"}, "a range goes in a suite's `options`"),
        ({"default": 1, "values": []}, "empty"),
        ({"default": 1, "values": list(range(9))}, "at most 8"),
        ({"default": True, "values": [1]}, "only a number"),
        ({"default": 1, "value": [2]}, 'did you mean "values"'),
    ],
)
def test_bad_values_are_refused(tool, step, words):
    assert words in fuzz(tool, debias_config(step), 2).stderr


def test_a_traceback_keeps_its_lines(tool):
    done = fuzz(tool, {"suites": [{"op": "sum", "kernels": [kernel("raises")], "dtype": "f32"}]}, 1)
    assert "\n      Traceback (most recent call last):\n" in done.stdout
    assert "in raises\n" in done.stdout
    assert "\\u000a" not in done.stdout + done.stderr
    assert "\x1b" not in done.stdout + done.stderr


@pytest.mark.parametrize("rules", [[], ["torch"]])
def test_a_nan_is_told_as_one(tool, rules):
    suite = {"dtype": "f32", "inputs": "constant(1)", **({"rules": rules} if rules else {})}
    (finding,) = search(tool, "sum", kernel("nan_for_a_number"), *FLAGS, **suite)["findings"]
    assert finding["text"].startswith("y[0] is NaN, not 1")
    assert "AssertionError: got nan" in run_script(tool, finding).stderr


def test_a_failure_shows_the_line_of_its_cause_and_one_full_stop(tool):
    suite = {"op": "sum", "kernels": [kernel("raises_from_a_cause")], "dtype": "f32"}
    run = tool.sweep({"suites": [{**suite, "cases": 2}]}, status=3)
    for done in fuzz(tool, {"suites": [suite]}, 1), tool.run("summary", run, status=1):
        assert "in raises\n" in done.stdout
        assert "failed.\n" in done.stdout and "failed.." not in done.stdout
