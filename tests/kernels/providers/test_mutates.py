"""`mutates`: kernels that work in place."""

import json
import shlex

import h5py
import pytest
from outcomes import KERNELS, python_with, rows

FILE = f"numpy:{KERNELS}/in_place.py"
ENV = python_with("numpy")
SOFTMAX = {"op": "softmax", "shape": {"rows": "1..6", "cols": "2..9"}, "cases": 200}


def sweep(tool, *names, **more):
    suite = {**SOFTMAX, "kernels": [f"{FILE}:{name}" for name in names], **more}
    return tool.sweep({"suites": [suite]}, "--jobs", 1, env=ENV)


def replay(tool, case, name, status):
    return tool.json("replay", case, "-k", f"{FILE}:{name}", env=ENV, status=status)


def test_without_the_key_the_message_names_it_and_the_input(tool):
    for row in rows(sweep(tool, "in_place", cases=10)):
        assert (row.verdict, row.reason) == ("bug", "changed-input")
        assert "its input x" in row.message and "`mutates: [x]`" in row.message
    assert "mutates: [x]" in " ".join(tool.run("summary", "run.h5", status=1).stdout.split())


@pytest.mark.parametrize("layout", ["contiguous", "any"])
def test_every_call_gets_pristine_inputs(tool, layout):
    more = {"mutates": ["x"], "layout": layout, "against": f"{FILE}:also_in_place"}
    results = rows(sweep(tool, "in_place", "softmax", "also_in_place", **more))
    assert {(row.verdict, row.flags) for row in results} == {("ok", 0)}


def test_a_sampled_case_may_be_changed(tool):
    case = "softmax rows=300 cols=4000 sample=4"
    assert replay(tool, case, "in_place", 1)["verdict"] == "bug"
    assert replay(tool, f"{case} mutates=x", "in_place", 0)["verdict"] == "ok"


def test_a_broadcast_input_gets_memory_for_each_element(tool):
    case = "softmax rows=3 cols=4 layout.x=broadcast:1 mutates=x"
    source = "def f(x): return NotImplemented if 0 in x.strides else x * 0"
    kernel = f"numpy:{tool.write('k.py', source)}:f"
    assert tool.json("replay", case, "-k", kernel, env=ENV, status=1)["verdict"] == "bug"


def test_only_the_named_inputs_may_change(tool):
    case = "softmax_backward rows=3 cols=4"
    message = replay(tool, f"{case} mutates=dy", "backward", 1)["message"]
    assert "its input y." in message and "`mutates: [dy, y]`" in message
    assert replay(tool, f"{case} mutates=dy,y", "backward", 0)["verdict"] == "ok"


def test_the_gaps_of_a_mutated_input_may_not_change(tool):
    case = "softmax rows=3 cols=4 layout.x=stepped:2 mutates=x"
    assert replay(tool, case, "in_place", 0)["verdict"] == "ok"
    assert replay(tool, case, "fills_a_gap", 1)["outputs"][0]["reason"] == "wrote-outside"


def test_an_unknown_input_is_refused(tool):
    config = {"suites": [{**SOFTMAX, "kernels": ["fused"], "mutates": ["y"]}]}
    done = tool.run("sweep", tool.write("c.yaml", json.dumps(config)), "-o", "r.h5", status=2)
    assert "c.yaml:1:" in done.stderr and 'unknown input "y"' in done.stderr


@pytest.mark.parametrize(("more", "stored"), [({}, None), ({"mutates": "x"}, ["x"])])
def test_the_stored_config_has_the_key_only_if_it_is_set(tool, more, stored):
    with h5py.File(sweep(tool, "softmax", cases=1, **more)) as run:
        (suite,) = json.loads(run.attrs["config"])["suites"]
    assert suite.get("mutates") == stored and ("mutates" in suite) == bool(more)


def test_the_printed_line_and_the_saved_file_replay(tool):
    sweep(tool, "in_place", mutates=["x"], cases=10)
    summary = tool.run("summary", "run.h5", "--verbose").stdout
    line = next(line for line in summary.splitlines() if "tolsweep replay" in line)
    words = (*shlex.split(line)[1:], "--save", "case.safetensors")
    assert tool.json(*words, env=ENV)["verdict"] == "ok"
    assert replay(tool, "case.safetensors", "in_place", 0)["verdict"] == "ok"


@pytest.mark.parametrize(("more", "status"), [({}, 1), ({"mutates": ["x"]}, 0)])
def test_a_search_honours_the_key(tool, more, status):
    suite = {**SOFTMAX, "kernels": [f"{FILE}:in_place"], "dtype": "f32", "inputs": "normal", **more}
    config = tool.write("c.yaml", json.dumps({"suites": [suite]}))
    tool.run("fuzz", config, "-o", "found", "--cases", 300, "--jobs", 1, env=ENV, status=status)
