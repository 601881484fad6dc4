"""Declaring an op in a config, and using it like any other."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from cases.case_files import save
from providers.outcomes import python_with, rows

ENV = python_with("numpy")
ESTIMATED_SCALE = 4
SWIGLU = {
    "name": "swiglu",
    "dims": {"rows": "1..4", "cols": "1..64"},
    "inputs": {"gate": ["rows", "cols"], "up": ["rows", "cols"]},
    "outputs": {"y": ["rows", "cols"]},
    "options": {"beta": 1.0},
    "reference": "numpy:mine.py:swiglu",
}


@pytest.fixture(autouse=True)
def mine(tool):
    shutil.copy(Path(__file__).with_name("mine.py"), tool.folder)


def config(*kernels, op=None, **suite):
    op = {**SWIGLU, **(op or {})}
    names = [name if ":" in name else f"numpy:mine.py:{name}" for name in kernels]
    return {"ops": [op], "suites": [{"op": op["name"], "kernels": names, "cases": 30, **suite}]}


def sweep(tool, declared, *args, **options):
    return rows(tool.sweep(declared, "--jobs", 1, *args, env=ENV, **options))


def verdicts(results, kernel=""):
    return {row.verdict for row in results if row.kernel.endswith(kernel)}


def test_sweep_summary_recommend_replay_and_judge(tool):
    suite = {"options": {"beta": 1.7}, "dtype": ["f32", "f16"], "rules": ["torch"], "cases": 100}
    results = sweep(tool, config("fused", "no_beta", **suite))
    assert (verdicts(results, "fused"), verdicts(results, "no_beta")) == ({"ok"}, {"bug"})
    assert {row.flags for row in results} == {ESTIMATED_SCALE}
    assert all(row.rule0_pass == row.kernel.endswith("fused") for row in results)
    assert "an estimate" in tool.run("summary", "run.h5", status=1).stdout
    advice = tool.run("recommend", "run.h5", "--kernel", "numpy:mine.py:fused", "-v").stdout
    assert "atol=" in advice and "an estimate" in advice

    (tool.folder / "run.h5.yaml").unlink()
    worst = tool.json("summary", "run.h5", status=1)["alarms"][0]["worst"]
    words = shlex.split(worst["replay"])[1:]
    replayed = tool.json(*words, "--save", "case", status=1, env=ENV)
    assert replayed["estimated_scale"]
    assert replayed["outputs"][0]["score"] == worst["score"]
    only_ops = tool.write("ops.yaml", json.dumps({"ops": [SWIGLU]}))
    judged = tool.json("judge", "case", "--config", only_ops, "--explain", status=1, env=ENV)
    assert judged["outputs"] == replayed["outputs"]
    assert "declares it under `ops`" in tool.run("judge", "case", status=2).stderr


def test_the_fuzzer_finds_shrinks_and_replays(tool):
    op = {"dims": {"rows": 2, "cols": "1..64"}}
    declared = config("fused", "no_beta", op=op, dtype="f32", options={"beta": 2})
    tool.write("a.yaml", json.dumps(declared))
    tool.run("fuzz", "a.yaml", "-o", "found", "--cases", 100, "--jobs", 1, status=1, env=ENV)
    findings = json.loads((tool.folder / "found" / "findings.json").read_text())["findings"]
    assert {finding["kernel"] for finding in findings} == {"numpy:mine.py:no_beta"}
    assert findings[0]["elements"] == 2
    replayed = tool.json(*shlex.split(findings[0]["replay"])[1:], status=1, env=ENV)
    assert replayed["verdict"] == "bug"


def test_ranks_and_neighbours_change_nothing(tool):
    def key(results):
        return [(r.output_hash, r.verdict, r.score) for r in results if r.kernel.endswith("eager")]

    alone = sweep(tool, config("eager", dtype="f16"))
    beside = sweep(tool, config("no_beta", "eager", dtype="f16"), output="b.h5", ranks=2)
    assert key(alone) == key(beside)


def test_narrow_steps_are_imprecise_until_they_are_declared(tool):
    assert verdicts(sweep(tool, config("eager", dtype="f16", shape={"cols": 64}))) == {"imprecise"}
    case = "swiglu dtype=f16 rows=4 cols=64 precision.rounded=fused"
    replay = ["replay", case, "--kernel", "numpy:mine.py:eager", "--config", "run.h5"]
    assert "--precision rounded=intermediates" in tool.run(*replay, env=ENV).stdout
    declared = {"dtype": "f16", "options": {"beta": 2}, "precision": {"rounded": "intermediates"}}
    results = sweep(tool, config("eager", "no_beta", **declared), output="b.h5")
    assert (verdicts(results, "eager"), verdicts(results, "no_beta")) == ({"ok"}, {"bug"})


def one_input(reference, **more):
    shape = ["rows", "cols"]
    op = {"inputs": {"x": shape}, "outputs": {"y": shape}, "options": {}, **more}
    return {**op, "reference": f"numpy:mine.py:{reference}"}


@pytest.mark.parametrize(
    ("name", "inputs"),
    [("gelu", "uniform(-7,-3)"), ("quantise", "integers(-60,60)"), ("running_mean", "wild")],
)
def test_another_correct_formula_is_never_a_bug(tool, name, inputs):
    declared = config(f"{name}_kernel", op=one_input(name), inputs=inputs, dtype=["f32", "f64"])
    declared["suites"][0].update(shape={"rows": "1..2", "cols": [1, "2..200"]}, cases=60)
    results = sweep(tool, declared)
    assert "ok" in verdicts(results) <= {"ok", "suspect", "unjudged"}
    assert any(row.max_abs_err > 0 for row in results)


def test_options_keep_their_kinds_through_the_stored_config(tool):
    options = {"count": 2, "gain": 3.0, "flip": False, "mode": ["signed", "magnitude"]}
    swept = {"count": "1..3", "gain": [0.5, 4], "flip": [True, False], "mode": "magnitude"}
    dims = {"rows": 2, "cols": "1..5"}
    op = one_input("kinds", options=options, dims=dims, inputs={"x": ["rows * cols"]})
    op["outputs"] = {"y": ["cols*rows"]}
    first = sweep(tool, config("kinds", op=op, options=swept, inputs="wild"))
    assert "bug" not in verdicts(first) and {row.case.dim_rows for row in first} == {2}
    with h5py.File(tool.folder / "run.h5") as run:
        stored = run.attrs["config"]
    stored = stored.decode() if isinstance(stored, bytes) else stored
    again = sweep(tool, stored, output="b.h5")
    assert [row.output_hash for row in again] == [row.output_hash for row in first]


# No shape gives `context`, nor tells `heads` from `width`.
TURN = {
    "name": "turn",
    "dims": {"rows": "1..4", "heads": "1..4", "width": 8, "context": "1..9"},
    "inputs": {
        "q": ["rows", "heads * width"],
        "positions": {"shape": ["rows"], "below": "context"},
    },
    "outputs": {"y": ["rows", "heads * width"]},
    "reference": "numpy:mine.py:turn",
}


def test_a_saved_case_states_the_dims_that_its_shapes_do_not_give(tool):
    flags = ["--config", tool.write("ops.yaml", json.dumps({"ops": [TURN]}))]
    case = ["turn rows=3 heads=2 width=3 context=5000", "-k", "numpy:mine.py:turn_backward"]
    replayed = tool.json("replay", *case, *flags, "--save", "case", status=1, env=ENV)
    judged = tool.json("judge", "case", *flags, status=1, env=ENV)
    assert judged["outputs"] == replayed["outputs"]
    assert (
        "heads=2 width=3 context=5000"
        in tool.run("judge", "case", *flags, status=1, env=ENV).stdout
    )


def test_a_dim_that_a_file_lacks_is_an_option_or_as_declared(tool):
    q = np.ones((2, 24), "f4")
    tensors = {"q": q, "positions": np.zeros(2, "i8"), "y": q}
    ops = tool.write("ops.yaml", json.dumps({"ops": [TURN]}))
    judge = ["judge", save(tool, tensors, {"op": "turn"}), "--config", ops]
    assert "--option context=N" in tool.run(*judge, status=2, env=ENV).stderr
    judged = tool.run(*judge, "--option", "context=7", env=ENV)
    assert "rows=2 heads=3 width=8 context=7" in judged.stdout


def test_a_key_for_anchors_is_ignored_in_an_op_too(tool):
    assert verdicts(sweep(tool, config("fused", op={"x-shape": ["rows"]}, cases=1))) == {"ok"}


def test_resuming_needs_the_same_declaration(tool):
    sweep(tool, config("fused"))
    assert len(sweep(tool, config("fused", cases=40))) == 40
    tool.write("b.yaml", json.dumps(config("fused", op={"options": {"beta": 2.0}}, cases=50)))
    done = tool.run("sweep", "b.yaml", "-o", "run.h5", status=2, env=ENV)
    assert "op swiglu was declared as" in done.stderr


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("crashes", "crashed on fp64 inputs with rows=3"),
        ("hangs", "hung on fp64 inputs with rows=3"),
        ("raises", "ZeroDivisionError"),
        ("narrows", "expected float64"),
        ("in_place", "changed an input"),
        ("missing", 'no function "missing"'),
    ],
)
def test_a_failing_reference_stops_the_run_and_blames_no_kernel(tool, reference, message):
    declared = config("fused", op={"reference": f"numpy:mine.py:{reference}"}, timeout="2s")
    tool.write("a.yaml", json.dumps(declared))
    done = tool.run("sweep", "a.yaml", "-o", "run.h5", "--jobs", 1, status=2, env=ENV)
    assert "the reference of swiglu" in done.stderr and message in done.stderr
    tool.run("summary", "run.h5", status=(0, 2, 3))


def test_a_reference_may_decline(tool):
    results = sweep(tool, config("fused", op={"reference": "numpy:mine.py:declines"}))
    assert {(row.case.dim_rows == 3, row.verdict) for row in results} == {
        (True, "unsupported"),
        (False, "ok"),
    }
    replay = ["replay", "swiglu rows=3 cols=2", "-k", "numpy:mine.py:fused", "--config", "run.h5"]
    assert "reference declined" in tool.run(*replay, "--save", "a", status=3, env=ENV).stdout


def test_a_reference_that_refuses_probes_leaves_errors_unjudged(tool):
    op = {"reference": "numpy:mine.py:whole_numbers_only"}
    suite = {"inputs": "integers(1,3)", "options": {"beta": 2}, "cases": 5}
    results = sweep(tool, config("no_beta", op=op, **suite))
    assert {(row.verdict, row.reason) for row in results} == {("unjudged", "no-scale")}


C_REFERENCE = """
#include <math.h>
#include <tolsweep/kernel.h>

TS_KERNEL(swiglu) {
    const double *gate = call->inputs[0].data, *up = call->inputs[1].data;
    double *y = call->outputs[0].data, beta = ts_call_option(call, "beta", 1);
    for (int64_t i = 0; i < call->inputs[0].shape[0] * call->inputs[0].shape[1] - SHORT; i++) {
        y[i] = gate[i] * up[i] / (1 + exp(-beta * gate[i]));
    }
    return TS_DONE;
}
"""


def test_a_reference_in_c_that_takes_every_dtype_for_double(tool):
    def build(short):
        flags = ["-shared", "-fPIC", f"-DSHORT={short}", f"-I{tool.root}/core/include"]
        source = tool.write("mine.c", C_REFERENCE)
        subprocess.run(["cc", *flags, source, "-o", "mine.so", "-lm"], cwd=tool.folder, check=True)

    build(short=0)
    op = {"reference": "plugin:mine.so:swiglu"}
    results = sweep(tool, config("fused", "no_beta", op=op, options={"beta": 2}))
    assert (verdicts(results, "fused"), verdicts(results, "no_beta")) == ({"ok"}, {"bug"})
    build(short=1)
    done = tool.run("sweep", "run.h5.yaml", "-o", "b.h5", status=2, env=ENV)
    assert "left part of y unwritten" in done.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "softmax"}, "is a built-in op"),
        ({"name": "a b"}, "must be a word"),
        ({"name": "n" * 64}, "the most is 63"),
        ({"name": None}, "no `name`"),
        ({"reference": None}, "no `reference`"),
        ({"reference": "fused"}, "a reference is torch:FILE:FUNC"),
        ({"refrence": "x"}, 'did you mean "reference"'),
        ({"dims": None}, "needs its dims"),
        ({"dims": {"rows": [1, 2], "cols": 1}}, "one size or a range"),
        ({"dims": {"rows": "9..1", "cols": 1}}, "runs backward"),
        ({"dims": {"rows": -1, "cols": 1}}, "dim rows"),
        ({"dims": {"rows": 1, "cols": 1, "depth": 1}}, "no operand has the dim depth"),
        ({"dims": {"rows": 1, "Rows": 1}}, 'repeats "rows"'),
        ({"dims": {"seed": 1}}, "has a meaning of its own"),
        ({"dims": {f"d{i}": 1 for i in range(11)}}, "at most 10 dims"),
        ({"inputs": {}}, "needs its inputs"),
        ({"inputs": {"rows": ["rows"]}}, "already names a dim"),
        ({"inputs": {"a.b": ["rows"]}}, "must be a word"),
        ({"inputs": {"x": "rows"}}, "a shape lists its axes"),
        ({"inputs": {"x": ["row"]}}, 'did you mean "rows"'),
        ({"inputs": {"x": [3]}}, "for a fixed size"),
        ({"inputs": {"x": ["rows*rows"]}}, "different dims"),
        ({"inputs": {"x": ["rows"] * 9}}, "at most 8 axes"),
        ({"inputs": {"x": {"shape": [], "role": "statistic"}}}, "unknown role"),
        ({"inputs": {f"x{i}": [] for i in range(15)}}, "at most 14 inputs"),
        ({"outputs": {"gate": []}}, 'repeats "gate"'),
        ({"outputs": {f"y{i}": [] for i in range(11)}}, "at most 10 outputs"),
        ({"options": {"up": 1}}, "already names an input"),
        ({"options": {"dtype": 1}}, "has a meaning of its own"),
        ({"options": {"beta": [1, 2]}}, "a suite's `options`"),
        ({"options": {"beta": "inf"}}, "finite"),
        ({"options": {"mode": list("abcdefghi")}}, "at most 8 choices"),
        ({"options": {"mode": ["m" * 40]}}, "the most is 39"),
    ],
)
def test_a_bad_declaration_names_its_place(tool, change, message):
    declared = config("fused")
    declared["ops"] = [{k: v for k, v in {**SWIGLU, **change}.items() if v is not None}]
    done = tool.run("sweep", tool.write("a.yaml", json.dumps(declared)), "-o", "a.h5", status=2)
    assert done.stderr.startswith("tolsweep: a.yaml:1:") and message in done.stderr


def test_built_in_kernels_lack_a_custom_op(tool):
    for kernel in ("fused", "unfused", "planted:dropped-tail"):
        declared = {"ops": [SWIGLU], "suites": [{"op": "swiglu", "kernels": [kernel]}]}
        tool.sweep(declared, status=2, env=ENV)


@pytest.mark.parametrize("example", ["swiglu", "add-rms-norm", "rotary"])
def test_the_examples(tool, example):
    path = tool.root / "examples" / "custom-ops" / f"{example}.yaml"
    tool.run("sweep", path, "-o", "run.h5", "--cases", 60, "--jobs", 1, env=python_with("torch"))
    assert verdicts(rows(tool.folder / "run.h5")) == {"ok"}
