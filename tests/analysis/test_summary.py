"""summary and export against plain h5py, and every reading command on files that are not runs."""

import csv
import io
import json
import shlex
import subprocess

import h5py
import numpy as np
import pytest
from forgery import add_second_host, change, forged, manifest_of, rows_of_cases, scale_errors
from runs import size_of, wait_until

SUITE = {
    "name": "=norm",
    "op": "layer_norm",
    "kernels": ["fused", "unfused"],
    "dtype": ["f32", "bf16"],
    "shape": {"rows": "1..3", "cols": "2..40"},
    "cases": 600,
}
COMMANDS = [
    ("summary",),
    ("recommend",),
    ("audit", "--atol", 1),
    ("diff",),
    ("report", "-o", "report.html"),
    ("export",),
]


@pytest.fixture(scope="module")
def path(shared_tool):
    return shared_tool.sweep({"suites": [SUITE]})


def test_quantiles_and_counts_are_those_of_the_columns(tool, path):
    summary = tool.json("summary", path)
    assert summary["cases"] == 600 and len(summary["groups"]) == 2 * 2 * 3
    with h5py.File(path) as run:
        results = {name: column[:] for name, column in run["results"].items()}
        dtypes = run["cases/dtype"][:][results["case"]]
    for group in summary["groups"]:
        rows = dtypes == group["dtype"].encode()
        for name in ("kernel", "output"):
            rows &= results[name] == group[name].encode()
        assert group["cases"] == rows.sum() == sum(group["verdicts"].values())
        assert group["verdicts"]["ok"] == (results["verdict"][rows] == b"ok").sum()
        errors = np.sort(results["max_abs_err"][rows])
        median = errors[(len(errors) - 1) // 2]
        assert median <= group["max_abs_err"]["p50"] <= 1.016 * median
        assert group["max_abs_err"]["max"] == errors[-1] == group["worst"]["max_abs_err"]


def replay(tool, line, status=0):
    program, *args = shlex.split(line)
    assert program == "tolsweep"
    return tool.json(*args, status=status)


def test_replay_lines_reproduce_their_results(tool):
    suite = {**SUITE, "kernels": ["unfused"], "against": "fused", "rules": ["decomp"], "cases": 50}
    summary = tool.json("summary", tool.sweep({"suites": [suite]}), status=1)
    worst = summary["groups"][0]["worst"]
    assert replay(tool, worst["replay"])["outputs"][0]["max_abs_err"] == worst["max_abs_err"]
    failure = summary["kernels"][0]["rules"][0]["first_failure"]
    outputs = {out["name"]: out for out in replay(tool, failure["replay"], status=1)["outputs"]}
    assert not outputs[failure["output"]]["rules"][0]["pass"]


def test_findings_lead_and_set_the_status(tool, path):
    with forged(path, tool.folder / "doubt.h5") as run:
        change(run, "results/verdict", 7, b"suspect")
    assert "suspect in" in tool.run("summary", "doubt.h5").stdout
    tool.run("summary", "doubt.h5", "--strict", status=1)
    with forged(tool.folder / "doubt.h5", tool.folder / "bug.h5") as run:
        change(run, "results/verdict", 3000, b"bug")
    text = tool.run("summary", "bug.h5", status=1).stdout
    assert text.startswith("Found a bug") and text.index("\nbug in") < text.index("\nsuspect in")


@pytest.mark.parametrize("factor", [1, 2])
def test_a_host_stands_apart_only_when_it_does(tool, path, factor):
    with forged(path, tool.folder / "fleet.h5") as run:
        second = np.arange(600) % 3 == 0
        add_second_host(run, second)
        scale_errors(run, factor, rows_of_cases(run, second))
    origins = tool.json("summary", "fleet.h5")["origins"]
    assert [bool(origin["stands_apart"]) for origin in origins] == [False, factor > 1]


def test_a_killed_run_is_read_from_its_journal(tool):
    config = tool.write("long.yaml", json.dumps({"suites": [{**SUITE, "cases": 10**9}]}))
    command = tool.command("sweep", config, "-o", "run.h5", "--jobs", 1)
    with subprocess.Popen(command, cwd=tool.folder, stderr=subprocess.DEVNULL) as sweep:
        try:
            wait_until(lambda: size_of(tool.folder / "run.h5.journal") > 500_000)
            assert tool.json("summary", "run.h5")["cases"] > 0
        finally:
            sweep.kill()
    answer = tool.json("recommend", "run.h5", "--power", 0)
    assert "in progress" in answer["unfinished"] and len(answer["recommendations"]) == 4


def test_export_holds_every_result_exactly(tool, path):
    with h5py.File(path) as run:
        errors, hashes = run["results/max_abs_err"][:], run["results/output_hash"][:]
        cols = run["cases/dim_cols"][:][run["results/case"][:]]
        places = run["results/worst_index"][:]
    table = list(csv.DictReader(io.StringIO(tool.run("export", path).stdout)))
    assert tool.json("export", path, "-o", "rows.jsonl")["rows"] == len(errors)
    tool.run("export", path, "--json", "--format", "csv", status=2)
    lines = [json.loads(line) for line in (tool.folder / "rows.jsonl").read_text().splitlines()]
    for rows in (table, lines):
        assert [float(row["max_abs_err"]) for row in rows] == list(errors)
        assert [int(row["output_hash"], 16) for row in rows] == list(hashes)
        assert [int(row["dim_cols"]) for row in rows] == list(cols)
        assert [int(row["worst_index"]) for row in rows] == list(places)
        assert all(
            int(row["input_elements"]) == int(row["dim_rows"]) * int(row["dim_cols"])
            for row in rows
        )
    assert (lines[0]["suite"], table[0]["suite"]) == ("=norm", "'=norm")
    assert replay(tool, lines[-1]["replay"])["outputs"][-1]["max_abs_err"] == errors[-1]


@pytest.mark.parametrize("host", ["+1", "-1", "@x", " =1", "\t=1", "\r=1", 'a;=1;"=2', 'a",=1\n=2'])
def test_no_cell_is_a_formula(tool, path, host):
    with forged(path, tool.folder / "odd.h5") as run, manifest_of(run) as manifest:
        manifest["origins"][0]["host"] = host
    flags = ("--kernel", "fused", "--dtype", "f32")
    text = tool.run("export", "odd.h5", *flags).stdout
    assert len({len(row) for row in csv.reader(io.StringIO(text))}) == 1
    assert next(csv.DictReader(io.StringIO(text)))["host"].strip()[0] not in "=+-@"
    assert not any(cell.strip('" ').startswith("=") for cell in text.split(";"))
    first = tool.run("export", "odd.h5", "--json", *flags).stdout.splitlines()[0]
    assert json.loads(first)["host"] == host


@pytest.mark.parametrize("command", ["export", "report"])
def test_a_run_is_never_written_over(tool, path, command):
    (tool.folder / "link").symlink_to(path)
    for target in (path, "link"):
        assert "names a run" in tool.run(command, path, "-o", target, status=2).stderr


@pytest.fixture(scope="module")
def bad_files(shared_tool, path):
    folder = shared_tool.folder
    (folder / "text.h5").write_text("seed: 1\n" * 20)
    (folder / "short.h5").write_bytes(path.read_bytes()[:-1000])
    h5py.File(folder / "foreign.h5", "w").close()
    with forged(path, folder / "newer.h5") as run:
        run.attrs["format_version"] = 3
    with forged(path, folder / "holed.h5") as run:
        del run["results/rms_err"]
    with forged(path, folder / "scrambled.h5") as run:
        change(run, "results/case", 100, 10**12)
    reasons = {
        "missing": "No such file",
        "text": "not a run",
        "short": "cut short",
        "foreign": "not a run",
        "newer": "newer format",
        "holed": "damaged",
        "scrambled": "damaged",
    }
    return {folder / f"{name}.h5": reason for name, reason in reasons.items()}


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_what_is_not_a_whole_run_is_refused(tool, bad_files, command):
    for file, reason in bad_files.items():
        message = tool.run(command[0], file, *command[1:], status=2).stderr
        assert reason in message and message.count("\n") == 1, file


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_an_empty_selection_measured_nothing(tool, path, command):
    done = tool.run(command[0], path, *command[1:], "--dtype", "f64", status=3)
    assert "of the kind asked for" in done.stderr


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_second_selection_is_not_dropped_in_silence(tool, path, command):
    done = tool.run(command[0], path, "-k", "fused", "--kernel", "unfused", status=2)
    assert "--kernel is given twice" in done.stderr
