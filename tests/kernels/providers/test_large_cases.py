"""Cases past max_case_bytes, judged on a sample. A low limit stands in for gigabytes."""

import json
import re
import shlex

import pytest
from outcomes import KERNELS, python_with, rows
from test_plugins import build

SAMPLED = 64
FILE = KERNELS / "large.py"
LIMITS = {"max_case_bytes": 4096, "sample": 4}


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return f"plugin:{build(KERNELS / 'gaps.c', tmp_path_factory.mktemp('plugin') / 'gaps.so')}"


@pytest.fixture(scope="module")
def env():
    return python_with("numpy")


def config(kernel, op="sum", **more):
    suite = {"op": op, "kernels": [kernel], "shape": {"rows": 100_000, "cols": 4}, "cases": 3}
    return {"suites": [suite | LIMITS | more]}


def test_right_kernels_are_ok_on_every_op_that_can_be_sampled(tool):
    by_rows = ["layer_norm", "rms_norm", "softmax", "layer_norm_backward", "rms_norm_backward"]
    by_rows += ["softmax_backward", "log_softmax", "sum", "var_mean"]
    shapes = {op: {"rows": "80..99", "cols": "30..40"} for op in by_rows}
    attention = {"batch": 5, "kv_heads": 6, "group": 2, "q_len": 5, "kv_len": 7, "head_dim": 8}
    for way in ("", "_backward"):
        shapes[f"sdpa{way}"] = attention
        shapes[f"batch_norm{way}"] = {"n": 9, "c": 40, "w": 7}
        shapes[f"group_norm{way}"] = {"n": 40, "groups": 3, "group_size": 4, "w": 5}
    shapes["matmul"] = {"batch": 5, "m": 20, "n": 30, "k": 17}
    suites = [{"op": op, "shape": shape} for op, shape in shapes.items()]
    suites += [{"op": "cross_entropy", "shape": shapes["sum"], "options": {"reduction": "none"}}]
    common = {"kernels": ["fused", "unfused"], "dtype": ["f32", "bf16"], "cases": 20, **LIMITS}
    results = rows(tool.sweep({"suites": [suite | common for suite in suites]}, "--jobs", 1))
    assert {(row.verdict, row.flags) for row in results} == {("ok", SAMPLED)}
    outputs = {row.output for row in results if row.case.suite == "layer_norm_backward"}
    assert outputs == {"dx"}


def test_a_wrong_row_is_named_by_its_place_in_the_whole(tool, env):
    results = rows(tool.sweep(config(f"numpy:{FILE}:wraps"), "--jobs", 1, env=env))
    for row in results:
        assert (row.verdict, row.case.dim_rows, row.case.elements) == ("bug", 100_000, 400_000)
        assert row.elements <= 6 and row.worst_index >= 700
    summary = tool.json("summary", "run.h5", status=1)
    assert summary["kernels"][0]["sampled"] == 3
    worst = summary["alarms"][0]["worst"]
    answer = tool.json(
        *shlex.split(worst["replay"])[1:], "--save", "c.safetensors", status=1, env=env
    )
    assert answer["sampled"] == "judged on 6 of 100,000 rows"
    assert answer["outputs"][0]["where"]["text"].endswith("to [99999] in the sample")
    assert answer["outputs"][0]["worst"]["index"] >= 700
    # The file holds six rows, on which this kernel would be right.
    again = ["replay", "c.safetensors", "--kernel", f"numpy:{FILE}:wraps"]
    assert tool.json(*again, status=1, env=env)["outputs"] == answer["outputs"]
    assert tool.json("judge", "c.safetensors", status=1)["notes"] == [
        "this file holds only a sample of its case"
    ]


@pytest.mark.parametrize(
    ("op", "kernel", "expected"),
    [
        ("sum", "{plugin}:skips_a_row", {("y", "bug", "unwritten")}),
        ("sum", "{plugin}:writes_poison", {("y", "ok", "")}),
        ("sum", "numpy:{file}:changes_a_row", {("y", "bug", "changed-input")}),
        (
            "layer_norm_backward",
            "{plugin}:skips_in_dweight",
            {("dx", "ok", ""), ("dweight", "bug", "unwritten")},
        ),
        (
            "layer_norm_backward",
            "numpy:{file}:only_dbias",
            {(name, "unsupported", "") for name in ("dx", "dweight", "dbias")},
        ),
    ],
)
def test_memory_is_checked_outside_the_sample(tool, plugin, env, op, kernel, expected):
    suite = config(kernel.format(plugin=plugin, file=FILE), op, inputs="constant(0)")
    results = rows(tool.sweep(suite, "--jobs", 1, env=env, status=(0, 3)))
    assert {(row.output, row.verdict, row.reason) for row in results} == expected


def test_no_tolerance_comes_from_a_sample(tool):
    mixed = config("unfused", shape={"rows": [10, 1000], "cols": 4}, cases=200)
    results = rows(tool.sweep(mixed, "--jobs", 1))
    assert all((row.flags == SAMPLED) == (row.case.dim_rows == 1000) for row in results)
    answer = tool.json("recommend", "run.h5")
    assert answer["recommendations"][0]["cases"] == sum(row.flags == 0 for row in results)
    assert "no tolerance is promised for its cases over 4" in answer["notes"][0]
    snippet = tool.run("recommend", "run.h5", "--format", "markdown").stdout
    assert "It does not hold for cases over 4" in " ".join(snippet.split())
    tool.sweep(config("unfused"), "--jobs", 1, output="large.h5")
    assert tool.json("recommend", "large.h5", status=3)["recommendations"] == []
    assert "3 were judged only on a sample" in " ".join(
        tool.run("summary", "large.h5").stdout.split()
    )


@pytest.mark.parametrize(("limit", "is_sampled"), [(64, True), (4096 * 4, False)])
def test_a_search_shrinks_a_sampled_case(tool, env, limit, is_sampled):
    more = {"shape": {"rows": "1..20000", "cols": 4}, "dtype": "f32", "inputs": "normal"}
    suite = config(f"numpy:{FILE}:wraps", max_case_bytes=limit, **more)
    path = tool.write("c.yaml", json.dumps(suite))
    tool.run("fuzz", path, "-o", "found", "--cases", 100, "--jobs", 1, status=1, env=env)
    (finding,) = json.loads((tool.folder / "found" / "findings.json").read_text())["findings"]
    assert finding["needs"] == "only when rows is over 700"
    assert finding["text"].startswith("y[700] is ")
    assert ("sample=4" in finding["case"]) == is_sampled
    tool.run(*shlex.split(finding["replay"])[1:], status=1, env=env)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"op": "cross_entropy"}, "every output of cross_entropy adds over all rows"),
        ({"op": "cross_entropy_backward"}, "has no independent rows or heads"),
        ({"layout": "any"}, "always contiguous"),
        ({"sample": 0}, "sample"),
        ({"shape": {"rows": 2**30, "cols": 2**11}}, 'case 0 of suite "sum": this case needs 8'),
    ],
)
def test_bad_samples_are_refused(tool, more, message):
    path = tool.write("bad.yaml", json.dumps(config("unfused", **more)))
    assert message in tool.run("sweep", path, "-o", "run.h5", status=2).stderr
    assert not (tool.folder / "run.h5").exists()


def test_a_case_that_cannot_fit_is_refused_before_it_is_allocated(tool):
    line = ["replay", f"softmax rows={2**30} cols=1024", "--kernel", "unfused"]
    assert "this case needs 8" in tool.run(*line, status=2).stderr


def test_jobs_that_cannot_all_hold_a_case_are_refused(tool):
    """The kernel does not exist, so that nothing is allocated even if this check were lost."""
    message = tool.run("replay", f"sum rows={2**30} cols=2048", "-k", "unfused", status=2).stderr
    amount, unit = re.search(r"there is ([\d.]+) ([MGT])iB", message).groups()
    memory = float(amount) * 1024 ** ("MGT".index(unit) + 2)
    shape = {"rows": int(0.4 * memory / 4096), "cols": 1024}
    path = tool.write("c.yaml", json.dumps(config("absent", shape=shape)))
    assert (
        "3 jobs with a case" in tool.run("sweep", path, "-o", "r.h5", "--jobs", 3, status=2).stderr
    )
    assert "absent" in tool.run("sweep", path, "-o", "r.h5", "--jobs", 2, status=2).stderr
