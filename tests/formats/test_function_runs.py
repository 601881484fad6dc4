"""A stored sweep of a user's own function, with the verdicts of format 2, still opens whole."""

import json
from pathlib import Path

import pytest
from providers.outcomes import python_with

FOLDERS = sorted(Path(__file__).resolve().parent.glob("v*/functions"))
NOT_STORED = {"seconds", "replay"}


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.parent.name)
def stored(request, tool):
    tool.unpack(request.param)
    return request.param


@pytest.mark.parametrize("run", ["run.h5", "stopped.h5"])
def test_a_run_and_a_journal_give_every_field(stored, tool, run):
    then = [json.loads(line) for line in (tool.folder / "rows.jsonl").read_text().splitlines()]
    lines = tool.run("export", run, "--format", "jsonl", env={"TOLSWEEP_PYTHON": "/nowhere"}).stdout
    for old, new in zip(then, map(json.loads, lines.splitlines()), strict=True):
        assert all(new[key] == old[key] for key in old.keys() - NOT_STORED)
    assert {row["reason"] for row in then} >= {"rounded-steps", "rounded-statistics", "far-off"}


def test_a_case_file_replays_with_its_own_values(stored, tool):
    tool.write("functions.py", (stored / "functions.py.txt").read_text())
    words = "--kernel", "torch:functions.py:gated", "--config", "config.yaml"
    tool.write("config.yaml", (stored / "config.yaml").read_text())
    case = stored / "case.safetensors"
    answer = tool.json("replay", case, *words, env=python_with("torch"))
    assert [output["name"] for output in answer["outputs"]] == ["out", "grad_x"]
    assert answer["verdict"] == "imprecise" and answer["identical_to_file"] > 0.9
