"""Suites that name a reference and `make_inputs`, through each command."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from providers.outcomes import python_with, rows

SHAPE = {"segments": "1..5", "cols": "2..24"}


def named(function):
    return f"torch:segments.py:{function}"


def config(*kernels, reference="reference", make_inputs="make_inputs", **fields):
    suite = {"name": "means", "reference": named(reference), "make_inputs": named(make_inputs)}
    suite |= {"kernels": list(map(named, kernels)), "shape": SHAPE, "dtype": "bf16", **fields}
    return {"suites": [suite]}


def ready(tool):
    shutil.copy(Path(__file__).with_name("segments.py"), tool.folder)
    return python_with("torch")


@pytest.fixture
def env(tool):
    return ready(tool)


@pytest.fixture(scope="module")
def run(shared_tool):
    suite = config("wants_made_strides", cases=80)
    return shared_tool.sweep(suite, "-j1", ranks=2, env=ready(shared_tool))


def test_a_right_kernel_is_ok_in_every_output_and_gradient(run):
    results = rows(run)
    assert {row.output for row in results} == {"out", "out_1", "grad_x"}
    assert {row.verdict for row in results if row.case.dim_cols != 7} == {"ok"}
    declined = [row for row in results if row.case.dim_cols == 7]
    assert declined and all(
        "make_inputs returned NotImplemented" in row.message for row in declined
    )
    assert len({row.case.input_hash for row in results}) >= 80 - len(declined)


def test_reading_the_run_needs_no_python(shared_tool, run):
    none = {"TOLSWEEP_PYTHON": "/nowhere"}
    answer = shared_tool.json("recommend", run, "--rate", "0.1", env=none)
    assert {entry["output"] for entry in answer["recommendations"]} >= {"out_1"}
    listing = shared_tool.run("list", "means", "--config", run, env=none).stdout
    assert "decay" in listing and "arguments" not in listing
    shared_tool.run("report", run, "-o", "report.html", env=none)


def test_a_case_replays_with_the_same_bits_and_from_its_file(shared_tool, run):
    env = python_with("torch")
    exported = shared_tool.run("export", run, "--format", "jsonl").stdout.splitlines()
    row = next(row for row in map(json.loads, exported) if row["verdict"] == "ok")
    words = row["replay"].split("'")[1], "-k", named("kernel"), "--config", run
    first = shared_tool.json("replay", *words, "--save", "case.safetensors", env=env)
    assert first["outputs"][0]["max_abs_err"] == pytest.approx(row["max_abs_err"], rel=1e-6)
    again = shared_tool.json("replay", "case.safetensors", *words[1:], env=env)
    assert (again["verdict"], again["identical_to_file"]) == ("ok", 1)
    judged = shared_tool.json("judge", "case.safetensors", "--config", run, env=env)
    assert judged["outputs"] == first["outputs"]


def test_an_edited_reference_does_not_resume(shared_tool, run, tool, env):
    for name in ("run.h5", "run.h5.yaml"):
        shutil.copy(shared_tool.folder / name, tool.folder)
    with open(tool.folder / "segments.py", "a", encoding="utf-8") as source:
        source.write("\nEDITED = True\n")
    words = "sweep", "run.h5.yaml", "-o", "run.h5", "--cases", 81, "-j1"
    assert "segments.py" in tool.run(*words, env=env, status=2).stderr


def test_fuzz_finds_a_layout_shrinks_it_and_writes_a_script(tool, env):
    suite = tool.write("c.yaml", json.dumps(config("ignores_strides", dtype="f32")))
    words = "fuzz", suite, "-o", "found", "--cases", 400, "--first", "-j1"
    (finding,) = tool.json(*words, env=env, status=1)["findings"]
    assert finding["verdict"] == "bug" and "x is not contiguous" in finding["needs"]
    assert "segments=1 cols=2" in finding["case"]
    script = [env["TOLSWEEP_PYTHON"], tool.folder / "found" / Path(finding["script"]).name]
    failed = subprocess.run(script, capture_output=True, text=True, check=False)
    assert "AssertionError: got" in failed.stderr
    source = tool.folder / "segments.py"
    source.write_text(source.read_text().replace("if is_permuted", "if False"))
    subprocess.run(script, check=True, capture_output=True)


def test_an_update_is_judged_and_any_other_write_must_be_declared(tool, env):
    common = {"reference": "step", "make_inputs": "make_step", "shape": {"size": 40}, "cases": 3}
    (plain,) = config("step_that_clears", **common, dtype="f32")["suites"]
    suites = [plain, {**plain, "name": "declared", "mutates": ["grad"]}]
    results = rows(tool.sweep({"suites": suites}, "-j1", env=env))
    found = {(row.case.suite, row.output, row.verdict, row.reason) for row in results}
    assert found == {("means", "new_p", "bug", "changed-input"), ("declared", "new_p", "ok", "")}


def test_axes_of_fixed_length_do_not_make_a_case_too_large(tool, env):
    functions = {"reference": "step", "make_inputs": "make_stacked_step"}
    suite = config("step", **functions, shape={"size": 4096}, dtype="f32", cases=1)
    assert [row.verdict for row in rows(tool.sweep(suite, "-j1", env=env))] == ["ok"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"make_inputs": "fixed_seed"}, "the same values whatever the seed"),
        ({"make_inputs": "unseeded"}, "other values when it was called again"),
        ({"reference": "noisy"}, "segments.py:"),
    ],
)
def test_functions_that_give_no_fair_cases_are_refused(tool, env, fields, message):
    name = tool.write("c.yaml", json.dumps(config("kernel", **fields)))
    assert message in tool.run("sweep", name, "-o", "run.h5", env=env, status=2).stderr
    assert not list(tool.folder.glob("run.h5*"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"op": "sum"}, "not both"),
        ({"make_inputs": "numpy:a.py:f"}, "needs a function for `make_inputs`"),
        ({"shape": [3]}, "by name"),
        ({}, "/nowhere cannot be started"),
    ],
)
def test_a_suite_that_is_ill_formed_is_refused(tool, change, message):
    name = tool.write("c.yaml", json.dumps({"suites": [config("kernel")["suites"][0] | change]}))
    env = {"TOLSWEEP_PYTHON": "/nowhere"}
    assert message in tool.run("sweep", name, "-o", "run.h5", env=env, status=2).stderr


SCRIPT = """
import tolsweep, torch
from segments import make_step, step

def too_far(p, grad, lr):
    step(p, grad, lr * 1.01)

run = tolsweep.sweep(step, step, make_step, "run.h5", shape={"size": range(1, 9)}, cases=5, jobs=1)
print({row["verdict"] for row in run.rows()})
found = tolsweep.fuzz(
    kernel=too_far, reference=step, make_inputs=make_step, shape={"size": [1, 9]},
    dtype=torch.float32, cases=20, first=True, jobs=1,
)
print([finding["outputs"] for finding in found["findings"]])
"""


def test_a_script_sweeps_and_fuzzes_its_own_functions(tool, env):
    package = {"PYTHONPATH": str(tool.build / "lib/tolsweep/python")}
    done = subprocess.run(
        [env["TOLSWEEP_PYTHON"], tool.write("script.py", SCRIPT)],
        cwd=tool.folder,
        env={**os.environ, **env, **package},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.stdout.splitlines() == ["{'ok'}", "[['new_p']]"], done.stderr
