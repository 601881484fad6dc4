"""Users' kernels: faults that are not in the values, several at once, and the scripts."""

import os
import subprocess

import pytest
from searches import HERE, replay_status, run_script, search

CALLABLES = HERE / "callables.py"


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    """The library's name tries the quoting of scripts and replay lines."""
    library = tmp_path_factory.mktemp("plugin") / 'it\'s "a" \\lib.so'
    include = HERE.parents[1] / "core" / "include"
    compiler = os.environ.get("CC", "cc")
    command = [
        compiler,
        "-O1",
        "-shared",
        "-fPIC",
        f"-I{include}",
        HERE / "faulty.c",
        "-o",
        library,
    ]
    subprocess.run(command, check=True)
    return lambda name: f"plugin:{library}:{name}"


def test_one_defect_does_not_hide_the_next(tool, plugin):
    found = search(tool, "sum", plugin("three_faults"), "--cases", 6000, "-j", 1)["findings"]
    stride, crash, length = sorted(found, key=lambda finding: finding["elements"])
    assert "x is not contiguous" in stride["needs"]
    assert (crash["verdict"], crash["needs"]) == ("crash", "only when rows is 13")
    assert 100 < length["elements"] <= 202
    assert "contiguous" not in length["needs"]
    for finding in found:
        assert replay_status(tool, finding) == 1
    assert run_script(tool, crash).returncode == -6
    for finding in stride, length:
        assert "AssertionError: got" in run_script(tool, finding).stderr

    script = tool.folder / "found" / stride["script"]
    script.write_text(script.read_text().replace('["three_faults"]', '["right"]'))
    assert run_script(tool, stride).stdout == "the fault is gone\n"


def test_a_hang_is_a_finding(tool, plugin):
    flags = ("--cases", 50, "--first", "-j", 1)
    suite = {"timeout": "0.3s", "dtype": "f32", "shape": {"rows": "4..5", "cols": 1}}
    (finding,) = search(tool, "sum", plugin("hangs"), *flags, **suite)["findings"]
    assert (finding["verdict"], finding["elements"]) == ("timeout", 5)


def test_a_failure_that_comes_and_goes_keeps_its_output_and_its_rate(tool, plugin):
    flags = ("--cases", 500, "-j", 1)
    (finding,) = search(tool, "sum", plugin("flickers"), *flags, dtype="f32")["findings"]
    assert 0 < finding["repeats"]["flake_rate"] < 0.4
    assert "race" in finding["repeats_text"]
    assert tool.json("judge", f"found/{finding['file']}", status=1)["verdict"] == "bug"
    assert "AssertionError: got" in run_script(tool, finding).stderr


def test_a_failure_that_needs_its_predecessor_keeps_it(tool, plugin):
    flags = ("--cases", 300, "-j", 1)
    (finding,) = search(tool, "sum", plugin("remembers"), *flags, dtype="f32")["findings"]
    repeats = finding["repeats"]
    assert repeats["failures"] == 0 < repeats["failures_after_predecessor"]
    assert (tool.folder / "found" / finding["predecessor"]).exists()
    tool.run("judge", f"found/{finding['file']}", status=1)


@pytest.mark.parametrize(
    ("name", "reason", "words"),
    [("overruns", "wrote-outside", "wrote outside"), ("scribbles", "changed-input", "an input")],
)
def test_stray_writes_show_in_the_script(tool, plugin, name, reason, words):
    (finding,) = search(tool, "sum", plugin(name), "--cases", 500, "-j", 1)["findings"]
    assert (finding["reason"], finding["elements"]) == (reason, 3)
    assert words in run_script(tool, finding).stderr.splitlines()[-1]


def test_a_script_says_which_options_are_at_their_defaults(tool, plugin):
    flags = ("--cases", 200, "--first", "-j", 1)
    finding, *_ = search(tool, "var_mean", plugin("defaults_only"), *flags)["findings"]
    assert "AssertionError: got 7.0" in run_script(tool, finding).stderr


def test_a_search_that_judges_nothing_is_no_pass(tool, plugin):
    found = search(tool, "sum", plugin("declines"), "--cases", 100, status=3)
    assert found["coverage"][0]["declined_because"] == "not today"


def test_cases_that_a_signature_lacks_are_no_longer_drawn(tool):
    kernel = f"numpy:{CALLABLES}:bare_rms_norm"
    found = search(tool, "rms_norm", kernel, "--cases", 1500, "-j", 1, dtype="f32", status=0)
    assert 0 < found["coverage"][0]["verdicts"]["unsupported"] < 100


def test_a_callable_has_a_script(tool):
    kernel = f"numpy:{CALLABLES}:raw_softmax"
    found = search(tool, "softmax", kernel, "--cases", 2000, "--first", "-j", 1, dtype="f32")
    assert "AssertionError: got" in run_script(tool, found["findings"][0]).stderr


def test_a_custom_op(tool):
    op = {
        "name": "twice",
        "dims": {"n": "1..64"},
        "inputs": {"x": ["n"]},
        "outputs": {"y": ["n"]},
        "reference": f"numpy:{CALLABLES}:twice",
    }
    kernel = f"numpy:{CALLABLES}:twice_but_the_fifth"
    flags = ("--cases", 100, "--first", "-j", 1)
    (finding,) = search(tool, "twice", kernel, *flags, ops=[op], dtype="f32")["findings"]
    assert (finding["elements"], finding["needs"]) == (5, "only when n is over 4")
    assert replay_status(tool, finding) == 1
    assert "AssertionError: got 1.0" in run_script(tool, finding).stderr
