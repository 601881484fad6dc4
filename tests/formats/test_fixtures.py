"""What an earlier release stored still opens whole. Each vN folder is made by make_fixtures.sh."""

import json
import os
import subprocess
from pathlib import Path

import h5py
import pytest

HERE = Path(__file__).resolve().parent
WHEN = {"seconds"}
# test_pytest_runs.py opens the other folders.
SWEEPS = sorted(config.parent for config in HERE.glob("v*/config.yaml"))


@pytest.fixture(params=SWEEPS, ids=lambda folder: folder.name)
def fixtures(request, tool):
    tool.unpack(request.param)
    return request.param


def rows_of(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.mark.parametrize("run", ["run.h5", "stopped.h5"])
def test_a_run_and_a_journal_give_every_field(tool, fixtures, run):
    then = rows_of((tool.folder / "rows.jsonl").read_text())
    now = rows_of(tool.run("export", run, "--format", "jsonl").stdout)
    assert len(now) == len(then) > 50
    for old, new in zip(then, now, strict=True):
        assert {key: new[key] for key in old.keys() - WHEN} == {
            k: old[k] for k in old.keys() - WHEN
        }
    assert tool.json("summary", run, status=1)["cases"] == 30


@pytest.mark.parametrize("run", ["run.h5", "stopped.h5"])
def test_they_are_extended(tool, fixtures, run):
    with h5py.File(tool.folder / "run.h5") as old:
        config = tool.write("stored.yaml", old.attrs["config"])
    tool.run("sweep", config, "-o", run, "--cases", 7)
    assert tool.json("summary", run, status=1)["cases"] == 35


def test_the_config_draws_the_same_cases(tool, fixtures):
    again = tool.sweep((fixtures / "config.yaml").read_text(), output="again.h5")
    with h5py.File(again) as new, h5py.File(tool.folder / "run.h5") as old:
        assert list(new["cases/input_hash"]) == list(old["cases/input_hash"])


def tensors_of(path):
    contents = path.read_bytes()
    end = 8 + int.from_bytes(contents[:8], "little")
    header = json.loads(contents[8:end])
    del header["__metadata__"]
    return {
        name: (entry["dtype"], entry["shape"], contents[end:][slice(*entry["data_offsets"])])
        for name, entry in header.items()
    }


def test_case_files_open_and_case_texts_give_their_inputs(tool, fixtures):
    for number, case in enumerate((fixtures / "cases.txt").read_text().splitlines(), 1):
        stored = fixtures / f"case-{number}.safetensors"
        answer = tool.json("judge", stored)
        assert (answer["verdict"], answer["notes"]) == ("ok", [])
        tool.run("replay", case, "--kernel", "fused", "--save", "now.safetensors")
        then, now = tensors_of(stored), tensors_of(tool.folder / "now.safetensors")
        inputs = then.keys() - {output["name"] for output in answer["outputs"]}
        assert inputs
        assert {name: now[name] for name in inputs} == {name: then[name] for name in inputs}, case


def test_a_plugin_built_with_the_old_header_runs(tool, fixtures):
    (tool.folder / "tolsweep").mkdir()
    tool.write("tolsweep/kernel.h", (fixtures / "kernel.h.txt").read_text())
    source = tool.root / "examples" / "plugin" / "softmax.c"
    compiler = os.environ.get("CC", "cc")
    build = [compiler, "-shared", "-fPIC", "-I.", source, "-o", "old.so", "-lm"]
    subprocess.run(build, cwd=tool.folder, check=True)
    case = "softmax rows=3 cols=5 layout.x=padded:2"
    assert tool.json("replay", case, "--kernel", "plugin:old.so:my_softmax")["verdict"] == "ok"
