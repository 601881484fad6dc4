"""Suites whose cases come from case files."""

import json
import shlex
from collections import Counter

import h5py
import numpy as np
import pytest
from case_files import load, normal, save
from providers.outcomes import python_with, rows

COUNT = 12
OUTLIER = """
import numpy as np

def clipping(x):
    return np.clip(x, -100, 100).sum(-1, dtype=np.float64).astype(x.dtype)

def zeros(x):
    return np.zeros_like(x[:, 0])
"""


def save_norms(tool, folder="my calls (1)", count=COUNT):
    """Call i has i + 1 rows, laid out by columns. All have one of two weights."""
    (tool.folder / folder).mkdir()
    for i in range(count):
        tensors = {"x": normal(i + 1, 5, seed=i), "weight": normal(5, seed=100 + i % 2)}
        metadata = {"op": "layer_norm", "eps": "0.25", "strides.x": f"1,{i + 1}"}
        save(tool, tensors, metadata, f"{folder}/{i:02}.safetensors")
    return folder


def config(captures, op="layer_norm", **more):
    return {"suites": [{"op": op, "kernels": ["unfused"], "captures": captures} | more]}


def cases_of(run):
    return [row.case for row in rows(run) if row.output == "y"]


def replayed(tool, row=0):
    """The tensors and metadata of a case, made again from its text."""
    line = json.loads(tool.run("export", "run.h5", "--json").stdout.splitlines()[row])["replay"]
    tool.run(*shlex.split(line)[1:], "--save", "again.safetensors")
    tensors, metadata = load(tool.folder / "again.safetensors")
    source, _ = load(tool.folder / f"my calls (1)/{len(tensors['x']) - 1:02}.safetensors")
    return tensors, metadata, source


def refusal(tool, bad, output="run.h5"):
    return tool.run("sweep", tool.write("bad.yaml", json.dumps(bad)), "-o", output, status=2).stderr


def test_each_distinct_call_is_one_case_whatever_is_asked(tool):
    folder = save_norms(tool)
    (tool.folder / folder / "copy.safetensors").write_bytes(
        (tool.folder / folder / "03.safetensors").read_bytes()
    )
    about = {"files": folder, "about": "my model"}
    cases = cases_of(tool.sweep(config(about), "--jobs", 1, "--cases", 5000))
    assert sorted(case.dim_rows for case in cases) == list(range(1, COUNT + 1))
    tensors, metadata, source = replayed(tool)
    assert metadata["eps"] == "0.25" and metadata["strides.x"] == f"1,{len(source['x'])}"
    assert "bias" not in tensors and all(np.array_equal(tensors[n], source[n]) for n in source)
    (advice,) = tool.json("recommend", "run.h5")["recommendations"]
    assert advice["cases"] == COUNT
    assert advice["inputs"] == "12 distinct captured calls (my model)"
    assert "Capture 332" in tool.run("recommend", "run.h5", "--rate", 0.01, status=3).stderr


def test_one_operand_is_taken_and_the_rest_is_drawn(tool):
    inputs = {"x": "captured", "bias": "constant(2)", "others": "constant(3)"}
    more = {"inputs": inputs, "dtype": "f16", "options": {"eps": 0.5}, "layout": "contiguous"}
    assert len(cases_of(tool.sweep(config(save_norms(tool), **more), "--jobs", 1))) == COUNT
    tensors, metadata, source = replayed(tool)
    assert np.array_equal(tensors["x"], source["x"].astype(np.float16))
    assert (tensors["weight"] == 3).all() and (tensors["bias"] == 2).all()
    assert metadata["eps"] == "0.5" and "strides.x" not in metadata


def test_only_the_taken_values_make_a_call_distinct(tool):
    weights = config(save_norms(tool), inputs={"x": "normal"})
    assert len(cases_of(tool.sweep(weights, "--jobs", 1))) == 2


def test_saved_results_follow_an_input_that_is_replaced(tool):
    x = normal(3, 8)
    tensors = {"dy": x, "x": x, "mean": np.full(3, 7, "f4"), "rstd": np.ones(3, "f4")}
    path = save(tool, tensors, {"op": "layer_norm_backward"})

    def mean(**more):
        suite = json.dumps(config(path, "layer_norm_backward", **more))
        plan = tool.json("sweep", tool.write("c.yaml", suite), "-o", "run.h5", "--dry-run")
        text = plan["suites"][0]["samples"][0]
        tool.run("replay", text, "--kernel", "unfused", "--save", "again.safetensors")
        return load(tool.folder / "again.safetensors")[0]["mean"].tolist()

    assert mean() == [7] * 3
    assert mean(inputs={"x": "constant(2)"}) == [2] * 3


def test_a_part_of_the_calls_is_a_fair_sample_and_keeps_the_promise(tool):
    """Call i needs an atol of i + 1, so a tolerance fails a known share of them."""
    calls, suites, drawn, rate = 100, 150, 29, 0.1
    (tool.folder / "sums").mkdir()
    for i in range(calls):
        save(tool, {"x": np.full((1, 1), i + 1, "f4")}, {"op": "sum"}, f"sums/{i:03}.safetensors")
    tool.write("mine.py", OUTLIER)
    suite = config("sums", "sum", kernels=["numpy:mine.py:zeros"], cases=drawn)["suites"][0]
    many = {"suites": [suite | {"name": f"s{i}"} for i in range(suites)]}
    with h5py.File(tool.sweep(many, "--jobs", 1, env=python_with("numpy"))) as run:
        needs = run["results/max_abs_err"][:].reshape(suites, drawn)
    assert all(len(set(row)) == drawn for row in needs)
    # Each count is Binomial(150, 0.29): a mean of 43.5, and a deviation of 5.6.
    counts = Counter(needs.flat)
    assert len(counts) == calls and all(18 < count < 69 for count in counts.values())
    flags = ["--rule", "allclose,rtol=0", "--rate", rate, "--power", 0]
    advice = tool.json("recommend", "run.h5", *flags, status=1)["recommendations"]
    broken = sum((calls - row["atol"]) / calls > rate for row in advice)
    assert len(advice) == suites and broken <= 0.05 * suites


def test_ranks_agree_and_a_run_is_read_without_its_files(tool):
    folder = save_norms(tool)
    alone = cases_of(tool.sweep(config(folder), "--jobs", 1, output="alone.h5"))
    tool.sweep(config(folder), "--jobs", 1, "--cases", 5)
    together = cases_of(tool.sweep(config(folder), "--jobs", 1, ranks=2))
    assert [case.input_hash for case in together] == [case.input_hash for case in alone]
    (tool.folder / folder).rename(tool.folder / "elsewhere")
    line = tool.json("summary", "run.h5")["groups"][0]["worst"]["replay"]
    assert tool.json("recommend", "run.h5")["recommendations"]
    assert f"{folder}/" in tool.run(*shlex.split(line)[1:], status=2).stderr


def test_a_changed_or_missing_capture_is_refused_by_name(tool):
    folder = save_norms(tool, count=1)
    name = f"{folder}/00.safetensors"
    tool.sweep(config(folder), "--jobs", 1)
    line = shlex.split(tool.json("summary", "run.h5")["groups"][0]["worst"]["replay"])[1:]
    tensors, metadata = load(tool.folder / name)
    save(tool, tensors | {"x": tensors["x"] * 2}, metadata, name)
    assert f"{name} has changed since the run began" in refusal(tool, config(folder))
    assert f"{name} has changed since the run began" in tool.run(*line, status=2).stderr
    (tool.folder / name).rename(tool.folder / folder / "01.safetensors")
    assert f"{name} has gone" in refusal(tool, config(folder))
    assert name in refusal(tool, config([name]), "other.h5")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"op": "rms_norm"}, "00.safetensors is a call of layer_norm, not of rms_norm"),
        ({"captures": "."}, "holds no case file"),
        ({"captures": {"file": "x"}}, "{files: PATH, about: TEXT}"),
        ({"shape": {"rows": 1}}, "remove `shape`"),
        ({"inputs": {"x": ["captured", "normal"]}}, "use two suites"),
        ({"max_case_bytes": 8}, "00.safetensors is past max_case_bytes"),
    ],
)
def test_bad_captures_are_refused(tool, more, message):
    assert message in refusal(tool, config(**{"captures": save_norms(tool, count=1)} | more))


def test_captured_needs_captures(tool):
    suite = {"op": "sum", "kernels": ["unfused"], "inputs": "captured"}
    assert "add `captures: PATH`" in refusal(tool, {"suites": [suite]})
    line = ["replay", "sum rows=1 cols=1 x=captured", "--kernel", "unfused"]
    assert "capture=PATH" in tool.run(*line, status=2).stderr


def test_a_search_cuts_a_call_down_to_its_outlier(tool):
    (tool.folder / "sums").mkdir()
    for i in range(4):
        x = normal(32, 48, seed=i)
        x[19, 30] = 3000 if i == 2 else 0
        save(tool, {"x": x}, {"op": "sum"}, f"sums/{i}.safetensors")
    tool.write("mine.py", OUTLIER)
    path = tool.write(
        "c.yaml", json.dumps(config("sums", "sum", kernels=["numpy:mine.py:clipping"]))
    )
    env = python_with("numpy")
    tool.run("fuzz", path, "-o", "found", "--cases", 200, "--jobs", 1, status=1, env=env)
    (finding,) = json.loads((tool.folder / "found" / "findings.json").read_text())["findings"]
    assert load(tool.folder / "found" / finding["file"])[0]["x"].tolist() == [[3000]]
    assert finding["needs"] == "only when the inputs have particular values"
    tool.run(*shlex.split(finding["replay"])[1:], status=1, env=env)


def test_diff_does_not_compare_runs_of_other_captures(tool):
    old = tool.sweep(config(save_norms(tool, "old", 10)), output="old.h5")
    moved = tool.sweep(config(save_norms(tool, "moved", 10)), output="moved.h5")
    other = tool.sweep(config(save_norms(tool, "other", 11)), output="other.h5")
    assert "the same 10 cases" in tool.run("diff", old, moved).stdout
    refusal = tool.run("diff", old, other, status=(2, 3))
    assert "captures are other files" in " ".join((refusal.stdout + refusal.stderr).split())
