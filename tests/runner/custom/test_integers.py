"""Custom ops with integer inputs and outputs."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from cases.case_files import save
from fuzz.searches import run_script, search
from providers.outcomes import python_with, rows

ENV = python_with("numpy")
DIMS = {"r": "1..6", "c": "2..40", "n": "2..9"}


def numbers(*shape, dtype="i8"):
    return {"shape": shape, "dtype": dtype, "role": "data"}


# The inputs and outputs of each op, with a right kernel and a wrong one.
OPS = {
    "bag": (
        {"table": ["n", "c"], "ids": {"shape": ["r", "c"], "below": "n", "dtype": "i32"}},
        {"y": ["r", "c"]},
        ("bag", "bag_off_by_one"),
    ),
    "pick": (
        {"x": ["r", "c"], "target": {"shape": ["r"], "below": "c", "ignore": -1}},
        {"y": ["r"]},
        ("pick", "pick_every_row"),
    ),
    "quantise": (
        {"x": ["r", "c"]},
        {"q": numbers("r", "c"), "scale": ["r"]},
        ("quantise_by_reciprocal", "quantise_truncating"),
    ),
    "int_matmul": (
        {"a": numbers("r", "c"), "b": numbers("c", "n")},
        {"d": numbers("r", "n", dtype="i32")},
        ("int_matmul", "int_matmul_off_by_one"),
    ),
    "dequantised_dot": (
        {"a": numbers("r", "c"), "b": numbers("r", "c"), "scale": ["r"]},
        {"y": ["r"]},
        ("dequantised_dot", "dequantised_dot_unsigned"),
    ),
    "unpack": (
        {"packed": {"shape": ["r", "c"], "dtype": "u8", "role": "code"}, "scale": ["r"]},
        {"y": ["r", "c"]},
        ("unpack", "unpack_high"),
    ),
    "best": (
        {"x": ["r", "c"], "w": ["c", "n"]},
        {"index": {"shape": ["r"], "dtype": "i32"}},
        ("best", "best_but_last"),
    ),
    "negate": ({"x": numbers("r", "c")}, {"y": numbers("r", "c")}, ("negate", "negate_symmetric")),
}


@pytest.fixture(autouse=True)
def integers(tool):
    shutil.copy(Path(__file__).with_name("integers.py"), tool.folder)


def kernel(name):
    return f"numpy:integers.py:{name}"


def declared(name, **changes):
    inputs, outputs, _ = OPS[name]
    dims = {dim: size for dim, size in DIMS.items() if f'"{dim}"' in json.dumps([inputs, outputs])}
    op = {"name": name, "dims": dims, "inputs": inputs, "outputs": outputs}
    return {**op, "reference": kernel(name), **changes}


def verdicts(tool, name, function, **suite):
    """Each case's verdicts."""
    suite = {"op": name, "kernels": [kernel(function)], "cases": 60, **suite}
    config = {"ops": [declared(name)], "suites": [suite]}
    cases = {}
    for row in rows(tool.sweep(config, "--jobs", 1, env=ENV, output=f"{function}.h5")):
        cases.setdefault(row.case.index, set()).add(row.verdict)
    return list(cases.values())


@pytest.mark.parametrize("name", OPS)
def test_a_right_kernel_is_ok_and_a_wrong_one_a_bug(tool, name):
    right, wrong = OPS[name][2]
    assert set.union(*verdicts(tool, name, right, layout="any")) == {"ok"}
    found = verdicts(tool, name, wrong)
    sometimes = name in ("best", "negate", "pick")
    assert sum("bug" in case for case in found) >= (5 if sometimes else 54)


@pytest.mark.parametrize("name", OPS)
def test_no_right_kernel_is_a_bug_on_wild_inputs(tool, name):
    space = {"inputs": "wild", "dtype": ["f32", "f16"], "cases": 300, "max_case_bytes": "4k"}
    assert set.union(*verdicts(tool, name, OPS[name][2][0], **space)) <= {
        "ok",
        "suspect",
        "unjudged",
    }


def test_a_tie_may_tip_by_one_and_no_other_element_may(tool):
    ops = tool.write("ops.yaml", json.dumps({"ops": [declared("quantise")]}))

    def verdict(*q):
        tensors = {"x": np.array([[127, 2.5, 2.4]], "f4"), "q": np.array([q], "i4")}
        file = save(tool, tensors, {"op": "quantise"})
        return tool.json("judge", file, "--config", ops, env=ENV, status=(0, 1, 3))["verdict"]

    assert [verdict(127, 2, 2), verdict(127, 3, 2)] == ["ok", "ok"]
    assert [verdict(127, 2, 3), verdict(126, 2, 2)] == ["bug", "bug"]
    assert verdict(127, 9, 2) == "unjudged"


def test_a_finding_is_shrunk_saved_and_scripted(tool):
    flags = ("--cases", 200, "--first", "--jobs", 1)
    space = {"ops": [declared("bag")], "dtype": "f32"}
    finding, *_ = search(tool, "bag", kernel("bag_off_by_one"), *flags, env=ENV, **space)[
        "findings"
    ]
    assert finding["elements"] <= 4
    file = f"found/{finding['file']}"
    tool.run("judge", file, "--config", "fuzz.yaml", env=ENV, status=1)
    tool.run("replay", file, "--config", "fuzz.yaml", "-k", kernel("bag"), env=ENV)
    assert "AssertionError: got" in run_script(tool, finding).stderr


def test_an_index_past_its_limit_is_refused(tool):
    ops = tool.write("ops.yaml", json.dumps({"ops": [declared("bag")]}))
    case = "bag r=1 c=2 n=3 ids=constant(3)"
    done = tool.run("replay", case, "--config", ops, "-k", kernel("bag"), env=ENV, status=2)
    assert "of ids is 3; expected 0..2" in done.stderr


def test_only_the_declared_value_is_ignored(tool):
    ops = tool.write("ops.yaml", json.dumps({"ops": [declared("pick"), declared("bag")]}))

    def replay(case, status):
        flags = ["--config", ops, "-k", kernel(case.split()[0])]
        return tool.run("replay", case, *flags, env=ENV, status=status).stderr

    replay("pick r=2 c=3 target=constant(-1)", 0)
    assert "is -2; expected 0..2, or -1" in replay("pick r=2 c=3 target=constant(-2)", 2)
    assert "declare `ignore: -2`" in replay("bag r=1 c=2 n=3 ids=constant(-2)", 2)


def test_a_run_keeps_the_ignored_value(tool):
    verdicts(tool, "pick", "pick", cases=1)
    case = "pick r=2 c=3 target=constant(-1)"
    tool.run("replay", case, "--config", "pick.h5", "-k", kernel("pick"), env=ENV)


@pytest.mark.parametrize(
    ("x", "words"),
    [
        ({"dtype": "i8"}, "needs `role: data` if it holds numbers"),
        ({"dtype": "i8", "role": "logits"}, "needs `role: data`"),
        ({"dtype": "bf16"}, "a suite's `dtypes`"),
        ({"below": "c", "role": "data"}, "its role is code"),
        ({"below": "vocabulary"}, "unknown dim"),
        ({"role": "code", "ignore": -1}, "needs `below` too"),
        ({"below": "c", "dtype": "u8", "ignore": -1}, "`ignore` of the u8 input x"),
        ({"below": "c", "ignore": [-1, -2]}, "ignore"),
    ],
)
def test_a_wrong_declaration_is_refused(tool, x, words):
    op = declared("negate", inputs={"x": {"shape": ["r", "c"], **x}})
    config = {"ops": [op], "suites": [{"op": "negate", "kernels": [kernel("negate")]}]}
    name = tool.write("bad.yaml", json.dumps(config))
    assert words in tool.run("sweep", name, "-o", "run.h5", status=2).stderr
