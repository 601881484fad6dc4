"""A stored run of pytest still opens whole, and no damage to one crashes a command."""

import copy
import json
import os
import random
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

HERE = Path(__file__).resolve().parent
RUNS = ["run.h5", "stopped.h5"]
NOT_STORED = {"state", "replay"}
ROUNDS = int(os.environ.get("TOLSWEEP_TEST_ROUNDS", "3"))  # of damage
JUNK = [None, True, -1, 0, 1, 3, 2**31 - 1, -(2**31), 2**62, 0.5, "", "x", "/", [], [[]], {}]
JUNK += ["test", "other", "close", "lower", "decibels", [[1, "x"]], {"file": "test_suite.py"}]
READERS = [
    ["summary"],
    ["audit"],
    ["recommend", "--rate", "0.3"],
    ["recommend", "--rate", "0.3", "--format", "patch", "--json"],
    ["report", "-o", "report.html"],
    ["export"],
    ["diff", "run.h5"],
    ["merge", "run.h5", "-o", "merged.h5"],
]


@pytest.fixture(params=sorted(HERE.glob("v*/suite.py.txt")), ids=lambda path: path.parent.name)
def stored(request, tool):
    tool.unpack(request.param.parent)
    tool.write("test_suite.py", request.param.read_text())
    return tool


def rows_of(text, fields):
    return [{key: json.loads(line)[key] for key in fields} for line in text.splitlines()]


def assert_holds_the_rows(tool, run):
    text = (tool.folder / "rows.jsonl").read_text()
    fields = json.loads(text.splitlines()[0]).keys() - NOT_STORED - {"seconds"}
    then = rows_of(text, fields)
    now = rows_of(tool.run("export", run, "--format", "jsonl").stdout, fields)
    assert now[: len(then)] == then and {row["trial"] for row in then} == set(range(21))
    assert {row["form"] for row in then} == {"test", "other", "exact", "close", "upper", "lower"}
    return now[len(then) :]


@pytest.mark.parametrize("run", RUNS)
def test_a_run_and_a_journal_give_every_field_and_a_patch(stored, run):
    assert assert_holds_the_rows(stored, run) == []
    rows = stored.json("summary", run, status=1)["assertions"]
    flaky, vacuous = (
        {r["test"].split("::")[1] for r in rows if r[k]} for k in ("flaky", "vacuous")
    )
    assert flaky == {"test_flaky", "test_other", "test_crash"}
    assert vacuous == {"test_close[0.001-1.0]"}
    patch = stored.run("recommend", run, "--rate", "0.3", "--format", "patch").stdout
    assert "\n-@pytest.mark.parametrize(" in patch and "\n-    assert error < 1e-3\n" in patch


@pytest.mark.parametrize("run", RUNS)
def test_they_are_extended_under_the_same_ids(stored, run):
    with h5py.File(stored.folder / "run.h5") as old:
        ids = list(old["assertions/id"])
    flags = ["--trials", 21, "--device-name", "CPU", "--jobs", 1, "--mix-builds"]
    env = {"TOLSWEEP_PYTHON": sys.executable}
    stored.run("pytest", "test_suite.py", "-o", run, *flags, status=1, env=env)
    assert {row["trial"] for row in assert_holds_the_rows(stored, run)} == {21}
    with h5py.File(stored.folder / run) as new:
        assert list(new["assertions/id"]) == ids and new.attrs["format_version"] == 2


def places_in(value):
    """Every container in a JSON value, with each of its keys."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    )
    for key in keys:
        yield value, key
        yield from places_in(value[key])


def damaged(text, ids, draw):
    whole = [json.loads(text)]
    for _ in range(draw.randint(1, 3)):
        container, key = draw.choice(list(places_in(whole)))
        container[key] = copy.deepcopy(draw.choice(ids if key == "owner" else JUNK))
    return json.dumps(whole[0])


def damage_manifest(run, draw):
    manifest = json.loads(run["manifest"][:].tobytes())
    table = manifest["assertions"]
    for key in draw.sample(list(table), draw.randint(1, 6)):
        table[key] = damaged(table[key], list(table), draw)
    if draw.random() < 0.2:
        manifest["config"] = damaged(manifest["config"], [], draw)
    del run["manifest"]
    run["manifest"] = np.frombuffer(json.dumps(manifest).encode(), "u1")


def damage_rows(run, draw):
    names = ["atol", "rtol", "value", "max_actual", "max_ref", "max_abs_err", "mean_ref", "flags"]
    for name in draw.sample([*names, "unmatched", "verdict"], 3):
        cells = run["results"][name][:]
        junk = {"f": [np.nan, np.inf, -np.inf, -1, 0, 1e308, 5e-324], "i": [-1, 0, 1 << 9, 1 << 30]}
        rows = draw.sample(range(len(cells)), draw.choice([1, 30, len(cells)]))
        cells[rows] = draw.choice(junk.get(cells.dtype.kind, [b"ok", b"crash", b"unsupported"]))
        run["results"][name][:] = cells


@pytest.mark.parametrize("damage", [damage_manifest, damage_rows])
def test_damage_crashes_no_command(stored, damage):
    for seed in range(ROUNDS):
        (stored.folder / "bad.h5").write_bytes((stored.folder / "run.h5").read_bytes())
        with h5py.File(stored.folder / "bad.h5", "r+") as run:
            damage(run, random.Random(seed))
        for command, *rest in READERS:
            said = stored.run(command, "bad.h5", *rest, status=(0, 1, 2, 3)).stderr
            assert "Sanitizer" not in said and "runtime error" not in said, (seed, command)
        (stored.folder / "merged.h5").unlink(missing_ok=True)
