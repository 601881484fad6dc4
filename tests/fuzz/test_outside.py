"""Users' kernels: faults that are not in the values, several at once, and the scripts."""

import os
import shutil
import subprocess

import pytest
from providers.outcomes import python_with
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


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_a_script_calls_a_callable_as_the_worker_did(tool, library):
    env = python_with(library)
    shutil.copy(HERE / "witness.py", tool.folder)
    tool.write("beside.txt", "a file that the kernel opens by a relative path")
    params = {"BIG": "9007199254740993", "HALF": 0.5, "WHOLE": "2.0", "WORD": "exit", "FLAG": True}
    suite = {"dtype": "f32", "inputs": "normal", "shape": {"rows": 2, "cols": 3}, "params": params}
    kernel = f"{library}:witness.py:in_{library}"
    flags = ("--cases", 1, "-j", 1)
    (finding,) = search(tool, "sum", kernel, *flags, env=env, **suite)["findings"]
    done = run_script(tool, finding, env["TOLSWEEP_PYTHON"])
    assert f"AssertionError: got {finding['worst']['actual']:.1f}," in done.stderr


@pytest.mark.parametrize(
    ("library", "kernel", "words"),
    [
        ("numpy", "callables.py:overruns_its_output", "it wrote outside"),
        ("numpy", "callables.py:leaves_a_row_unwritten", "got nan"),
        ("torch", "witness.py:overruns_in_torch", "it wrote outside"),
    ],
)
def test_a_script_guards_what_a_callable_allocates(tool, library, kernel, words):
    env = python_with(library)
    suite = {"dtype": "f32", "inputs": "normal", "shape": {"rows": 2, "cols": 2}, "env": env}
    found = search(tool, "sum", f"{library}:{HERE / kernel}", "--cases", 1, "-j", 1, **suite)
    done = run_script(tool, found["findings"][0], env["TOLSWEEP_PYTHON"])
    assert f"AssertionError: {words}" in done.stderr


def test_a_search_and_its_scripts_let_a_kernel_change_what_it_declares(tool):
    suite = {"dtype": "f32", "inputs": "normal", "layout": "contiguous"}
    flags = ("--cases", 40, "-j", 1)
    kernel = f"numpy:{CALLABLES}:scales_in_place"
    search(tool, "sum", kernel, *flags, mutates=["x"], output="clean", status=0, **suite)
    kernel = f"numpy:{CALLABLES}:scales_both_in_place"
    (finding,) = search(tool, "matmul", kernel, *flags, mutates=["a"], **suite)["findings"]
    assert run_script(tool, finding).stderr.endswith("it changed an input, b\n")


def test_a_script_gives_a_plugin_aligned_tensors_between_nans(tool, plugin):
    suite = {"dtype": "f32", "layout": "contiguous", "inputs": "normal"}
    (finding,) = search(tool, "sum", plugin("overreads"), "--cases", 1, **suite)["findings"]
    assert "AssertionError: got nan" in run_script(tool, finding).stderr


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
