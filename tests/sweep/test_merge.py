"""Shards, and joining them."""

import json
import sys

import h5py
import numpy as np
import pytest
from runs import assert_same_rows

CONFIG = {
    "suites": [
        {"op": "softmax", "kernels": "fused", "shape": {"rows": 1, "cols": "1..9"}, "cases": 100},
        {"op": "sum", "kernels": "fused", "shape": {"rows": 1, "cols": "1..9"}, "cases": 2},
    ]
}


@pytest.fixture
def whole(tool):
    return tool.sweep(CONFIG, output="whole.h5")


def shard(tool, part, *flags):
    return tool.sweep(CONFIG, "--shard", part, *flags, output=f"{part.replace('/', '-of-')}.h5")


@pytest.mark.parametrize("numbers", [range(3), range(1, 4)])
def test_shards_numbered_either_way_merge_to_the_whole(tool, whole, numbers):
    shards = [shard(tool, f"{number}/3") for number in numbers]
    merged = tool.json("merge", *reversed(shards), "-o", "run.h5")
    assert (merged["cases"], merged["duplicates"], merged["gaps"]) == (102, 0, [])
    assert_same_rows(tool.folder / "run.h5", whole)


def test_duplicates_are_dropped_and_gaps_are_named_and_then_filled(tool, whole):
    shards = [shard(tool, part) for part in ("0/4", "0/2", "3/4")]
    assert "softmax: cases 50..74" in tool.run("merge", *shards, "-o", "told.h5").stdout
    merged = tool.json("merge", *shards, "-o", "run.h5")
    assert merged["duplicates"] == 25
    assert merged["gaps"] == [{"suite": "softmax", "first": 50, "cases": 25}]
    assert tool.json("sweep", "whole.h5.yaml", "-o", "run.h5")["resumed"] == 77
    assert_same_rows(tool.folder / "run.h5", whole)


def test_a_run_can_be_merged_into_one_of_its_inputs(tool, whole):
    first, second = shard(tool, "0/2"), shard(tool, "1/2")
    tool.run("merge", first, second, "-o", first)
    assert_same_rows(first, whole)


def test_a_stranger_is_refused(tool):
    ours, theirs = shard(tool, "0/2"), shard(tool, "1/2", "--seed", 7)
    assert "the seed was 0" in tool.run("merge", ours, theirs, "-o", "run.h5", status=2).stderr
    assert not list(tool.folder.glob("run.h5*"))


FAULTY_CARD = """
import os

def total(x):
    return x.sum(-1) + int(os.environ["FAULT"])
"""


def test_of_two_copies_the_one_with_a_finding_is_kept(tool):
    tool.write("card.py", FAULTY_CARD)
    suite = {"op": "sum", "kernels": "numpy:card.py:total", "dtype": "f32", "cases": 12}
    runs = [
        tool.sweep(
            {"suites": [suite]},
            *("--shard", part),
            output=f"{fault}.h5",
            env={"TOLSWEEP_PYTHON": sys.executable, "FAULT": fault},
        )
        for part, fault in (("0/1", "0"), ("1/3", "1"))
    ]
    assert "copies of 4 cases differ" in tool.run("merge", *runs, "-o", "told.h5").stdout
    # The last output is the clean run, which already holds every case.
    for output, order in (("a.h5", runs), ("b.h5", runs[::-1]), (runs[0], runs[1:])):
        assert tool.json("merge", *order, "-o", output)["conflicts"] == 4
        with h5py.File(tool.folder / output) as run:
            assert list(run["results/verdict"]) == [b"ok"] * 4 + [b"bug"] * 4 + [b"ok"] * 4


def edit_manifest(path, edit):
    with h5py.File(path, "r+") as run:
        manifest = json.loads(run["manifest"][:].tobytes())
        edit(manifest)
        del run["manifest"]
        run["manifest"] = np.frombuffer(json.dumps(manifest).encode(), "u1")


def test_a_run_of_an_op_that_has_since_changed_is_not_added_to(tool):
    ours, theirs = shard(tool, "0/2"), shard(tool, "1/2")
    edit_manifest(theirs, lambda manifest: manifest["suites"][1]["dims"].reverse())
    before = theirs.read_bytes()
    merge = ("merge", ours, theirs, "-o", "run.h5")
    for words in (merge, ("sweep", f"{theirs}.yaml", "-o", theirs)):
        assert "other dims, options or outputs" in tool.run(*words, status=2).stderr
    assert theirs.read_bytes() == before


def test_an_upgrade_of_a_library_ends_a_run_and_one_of_tolsweep_does_not(tool):
    def set_versions(text):
        def edit(manifest):
            origin = manifest["origins"][0]
            origin["versions"] = [text + version for version in origin["versions"]]

        return edit

    built_in = shard(tool, "0/2")
    edit_manifest(built_in, set_versions("tolsweep 0.0 "))
    tool.run("sweep", f"{built_in}.yaml", "-o", built_in)

    tool.write("card.py", FAULTY_CARD)
    env = {"TOLSWEEP_PYTHON": sys.executable, "FAULT": "0"}
    suite = {"op": "sum", "kernels": "numpy:card.py:total", "dtype": "f32", "cases": 4}
    run = tool.sweep({"suites": [suite]}, "--shard", "0/2", env=env)
    edit_manifest(run, set_versions("an older "))
    again = ("sweep", "run.h5.yaml", "-o", run)
    assert "has changed" in tool.run(*again, env=env, status=2).stderr
    tool.run(*again, "--mix-builds", env=env)
