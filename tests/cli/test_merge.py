"""Shards, and joining them."""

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
