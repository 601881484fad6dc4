"""The calling convention of Python kernels, and what happens when one goes wrong."""

import json
import os
import shlex
import sys

import pytest
from outcomes import KERNELS, assert_only_three_rows, python_with, rows

FILE = KERNELS / "callables.py"
ENV = python_with("numpy")
SUM = {"op": "sum", "shape": {"rows": "1..6", "cols": "1..9"}, "cases": 40}
BARE = {"op": "layer_norm", "inputs": {"weight": "none", "bias": "none"}, "cases": 20}


def sweep(tool, suite, *names, **options):
    config = {"suites": [{**suite, "kernels": [f"numpy:{FILE}:{name}" for name in names]}]}
    return rows(tool.sweep(config, "--jobs", 1, env=ENV, **options))


def arguments(tool, case, family="numpy", env=ENV):
    done = tool.run("replay", case, "--kernel", f"{family}:{FILE}:tell", env=env, status=(0, 3))
    return json.JSONDecoder().raw_decode(done.stdout[done.stdout.index("{") :])[0]


def test_operands_and_options_arrive_by_name(tool):
    got = arguments(tool, "cross_entropy dtype=f16 rows=2 cols=5 reduction=sum ignore_index=1")
    assert got == {
        "x": {"dtype": "float16", "shape": [2, 5], "strides": [10, 2]},
        "target": {"dtype": "int64", "shape": [2], "strides": [8]},
        "reduction": "sum",
        "label_smoothing": 0.0,
        "ignore_index": 1,
    }
    assert type(got["ignore_index"]) is int and type(got["label_smoothing"]) is float


@pytest.mark.parametrize("causal", [False, True, "bottom-right"])
def test_flags_are_bools_and_absent_operands_none(tool, causal):
    dims = "batch=1 kv_heads=1 group=1 q_len=2 kv_len=2 head_dim=4"
    got = arguments(tool, f"sdpa {dims} causal={str(causal).lower()}")
    assert (got["mask"], got["scale"], got["causal"]) == (None, 0.5, causal)
    assert type(got["causal"]) is type(causal)


@pytest.mark.parametrize("family", ["numpy", "torch"])
def test_narrow_dtypes_and_strides_are_kept(tool, family):
    env = python_with("numpy", "ml_dtypes" if family == "numpy" else "torch")
    case = (
        "layer_norm dtype=bf16 rows=3 cols=4 layout.x=padded:1 dtypes.weight=e4m3 dtypes.bias=e5m2"
    )
    got = arguments(tool, case, family, env)
    dtypes = [got[name]["dtype"].removeprefix("torch.") for name in ("x", "weight", "bias")]
    assert dtypes == ["bfloat16", "float8_e4m3fn", "float8_e5m2"]
    assert got["x"]["strides"] == ([10, 2] if family == "numpy" else [5, 1])


@pytest.mark.parametrize(
    ("name", "outputs"),
    [
        ("bare_norm", {("y", "f16"), ("mean", "f16"), ("rstd", "f32")}),
        ("all_but_mean", {("y", "f16"), ("rstd", "f32")}),
        ("only_rstd", {("rstd", "f32")}),
    ],
)
def test_only_returned_outputs_are_judged(tool, name, outputs):
    results = sweep(tool, {**BARE, "dtype": "f16"}, name)
    assert {(row.output, row.dtype) for row in results} == outputs
    assert {row.verdict for row in results} == {"ok"}


def test_what_the_signature_lacks_is_unsupported(tool):
    suite = {**BARE, "inputs": {"weight": ["none", "normal"], "bias": "none"}, "cases": 40}
    results = sweep(tool, {**suite, "options": {"eps": [1e-5, 1e-3]}}, "bare_norm")
    lacking = {row.message.split('"')[1] for row in results if row.verdict == "unsupported"}
    assert lacking == {"weight", "eps"}
    assert {(r.verdict, r.case.option_eps) for r in results if not r.message} == {("ok", 1e-5)}


def test_a_default_may_depend_on_the_dims(tool):
    shape = {"batch": 1, "kv_heads": 1, "group": 1, "q_len": 3, "kv_len": 3, "head_dim": [4, 16]}
    suite = {"op": "sdpa", "shape": shape, "options": {"scale": 0.5}, "cases": 20}
    results = sweep(tool, suite, "plain_attention")
    assert {(r.case.dim_head_dim, r.verdict) for r in results} == {(4, "ok"), (16, "unsupported")}


def test_attention_that_knows_no_lengths_window_or_cap_declines_them(tool):
    lengths = ["derived", "none"]
    suite = {
        "op": "sdpa",
        "options": {"window": [0, 2], "softcap": [0, 5]},
        "inputs": {"q_lengths": lengths, "kv_lengths": lengths},
        "cases": 100,
    }
    results = sweep(tool, suite, "plain_attention")
    lacking = {row.message.split('"')[1] for row in results if row.verdict == "unsupported"}
    assert lacking == {"q_lengths", "kv_lengths", "window", "softcap"}
    assert {row.verdict for row in results} == {"ok", "unsupported"}


@pytest.mark.parametrize(
    ("name", "verdict"), [("square_attention", "bug"), ("attention_like_q", "error")]
)
def test_a_failure_with_another_v_head_dim_says_so(tool, name, verdict):
    hint = "v_head_dim differs from head_dim"
    shape = {"batch": 1, "kv_heads": 1, "group": 1, "q_len": 2, "kv_len": 3, "head_dim": 4}
    results = sweep(
        tool, {"op": "sdpa", "shape": {**shape, "v_head_dim": [2, 4]}, "cases": 20}, name
    )
    found = {(row.case.dim_v_head_dim, row.verdict, hint in row.message) for row in results}
    assert found == {(4, "ok", False), (2, verdict, True)}
    case = " ".join(f"{dim}={length}" for dim, length in shape.items())
    replay = ("replay", f"sdpa {case} v_head_dim=2", "-k", f"numpy:{FILE}:{name}")
    assert hint in tool.run(*replay, env=ENV, status=1).stdout


def test_given_results_need_a_kernel_that_takes_them(tool):
    suite = {"op": "layer_norm_backward", "cases": 10}
    config = {"suites": [{**suite, "kernels": [f"numpy:{FILE}:only_dbias"]}]}
    done = tool.run(
        "sweep", tool.write("c.yaml", json.dumps(config)), "-o", "r.h5", status=2, env=ENV
    )
    assert "saved: recomputed" in done.stderr
    results = sweep(tool, {**suite, "options": {"saved": "recomputed"}}, "only_dbias")
    assert {(row.output, row.verdict) for row in results} == {("dbias", "ok")}


MISTAKES = {
    "raises": ("error", "ValueError: no threes"),
    "exits": ("error", "SystemExit"),
    "declines": ("unsupported", "no threes"),
    "not_implemented": ("unsupported", "NotImplemented"),
    "wrong_shape": ("error", "output y has shape [3, 1]; expected [3]"),
    "wrong_dtype": ("error", "output y is float64; expected float32"),
    "wrong_key": ("error", 'an output "out"'),
    "too_many": ("error", "returned 2 values"),
    "nothing": ("error", "none of the outputs"),
    "text": ("error", "is a str"),
    "changes_input": ("bug", ""),
}


@pytest.fixture(scope="module")
def mistakes(shared_tool):
    return sweep(shared_tool, SUM, *MISTAKES)


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_costs_only_its_own_case(mistakes, name):
    verdict, message = MISTAKES[name]
    results = [row for row in mistakes if row.kernel.endswith(f":{name}")]
    assert_only_three_rows(results, verdict, message=message)


def test_the_traceback_is_the_users_own(mistakes):
    message = next(row.message for row in mistakes if "ValueError" in row.message)
    assert "in _helper" in message
    assert {line.split('"')[1] for line in message.splitlines() if "File " in line} == {str(FILE)}


def test_two_ranks_charge_each_crash_and_hang_to_its_case(tool):
    results = sweep(tool, {**SUM, "timeout": "0.5s", "cases": 36}, "crashes_or_hangs", ranks=2)
    assert [row.case.index for row in results] == list(range(36))
    for row in results:
        assert row.verdict == {3: "crash", 5: "timeout"}.get(row.case.dim_rows, "ok")
    assert {row.verdict for row in results} == {"ok", "crash", "timeout"}


@pytest.mark.parametrize("name", ["compiles_slowly", "imports_slowly"])
def test_compiling_is_neither_a_timeout_nor_kernel_time(tool, name):
    tool.write("slow_module.py", "import time; time.sleep(1)")
    kernel = f"numpy:{FILE}:{name}"
    config = {"suites": [{**SUM, "kernels": [kernel], "timeout": "0.5s", "cases": 1}]}
    (row,) = rows(tool.sweep(config, env={**ENV, "PYTHONPATH": str(tool.folder)}))
    assert row.verdict == "ok" and row.seconds < 0.5


def test_printing_does_not_reach_the_json(tool):
    done = tool.run("replay", "sum rows=3 cols=4", "-k", f"numpy:{FILE}:prints", "--json", env=ENV)
    assert json.loads(done.stdout)["verdict"] == "ok"
    assert "from Python" in done.stderr and "from a descriptor" in done.stderr


@pytest.mark.parametrize("source", ["mine.py", "mine", "./mine.py"])
def test_paths_start_at_the_configs_folder_and_replay_from_any(tool, source):
    (tool.folder / "sub dir").mkdir()
    tool.write("sub dir/beside.py", "def total(x): return x.sum(-1)")
    tool.write("sub dir/mine.py", "from beside import total")
    config = {"suites": [{**SUM, "kernels": [f"numpy:{source}:total"]}]}
    env = {**ENV, "TOLSWEEP_PYTHON": os.path.relpath(sys.executable, tool.folder)}
    tool.run("sweep", tool.write("sub dir/c.yaml", json.dumps(config)), "-o", "r.h5", env=env)
    assert {row.verdict for row in rows(tool.folder / "r.h5")} == {"ok"}
    summary = tool.run("summary", "r.h5", "--verbose").stdout
    line = next(line for line in summary.splitlines() if "tolsweep replay" in line)
    assert tool.json(*shlex.split(line)[1:], env=env)["verdict"] == "ok"


@pytest.mark.parametrize(
    ("kernel", "python", "message"),
    [
        ("numpy", None, "numpy:FILE_OR_MODULE:FUNC"),
        ("numpy:mine.py", None, "numpy:FILE_OR_MODULE:FUNC"),
        ("nunpy:mine.py:f", None, 'did you mean "numpy"?'),
        ("numpy:absent.py:f", None, "there is no file"),
        ("numpy:absent.module:f", None, 'finds no module "absent.module"'),
        ("numpy:broken.py:f", None, 'broken.py", line 1'),
        ("numpy:needy:f", None, "No module named 'absent'"),
        (f"numpy:{FILE}:totl", None, 'did you mean "total"?'),
        (f"numpy:{FILE}:number", None, "expected a function"),
        (f"numpy:{FILE}:misnamed", None, '"inp" is no operand or option of sum'),
        (f"numpy:{FILE}:total", "absent-python", "set TOLSWEEP_PYTHON"),
        (f"numpy:{FILE}:total", "false", "TOLSWEEP_PYTHON"),
        ("torch", "./bare", "cannot import torch; install it there, or set TOLSWEEP_PYTHON"),
    ],
)
def test_what_cannot_load_is_refused_at_the_start(tool, kernel, python, message):
    tool.write("broken.py", "def f(x:")
    tool.write("needy.py", "import absent")
    tool.write("bare", f'#!/bin/sh\nexec "{sys.executable}" -I -S -B "$@"\n')
    (tool.folder / "bare").chmod(0o755)
    config = tool.write("c.yaml", json.dumps({"suites": [{**SUM, "kernels": [kernel]}]}))
    env = {**ENV, "TOLSWEEP_PYTHON": python or sys.executable}
    assert message in tool.run("sweep", config, "-o", "r.h5", status=2, env=env).stderr
