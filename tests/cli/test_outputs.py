"""No command loses a file, or what a user did to one of ours."""

import os
import shutil
import signal
import stat
import subprocess

import h5py
import numpy as np
import pytest
from runs import size_of, wait_until

SUITE = {"op": "sum", "kernels": ["fused"], "shape": {"rows": 1, "cols": "1..9"}, "cases": 50}
CONFIG = {"suites": [SUITE]}
WRITERS = [("report",), ("export",), ("export", "--format", "jsonl")]


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize(
    "text",
    ["suites: []\n", "suite,mine\n1,2\n", '{"suite": 1}\n', "<!DOCTYPE html><title>Mine</title>"],
)
def test_another_kind_of_file_is_not_replaced(tool, command, text):
    run = tool.sweep(CONFIG)
    (tool.folder / "link").symlink_to(tool.write("mine", text))
    for name in ("mine", "link"):
        assert "will not be replaced" in tool.run(*command, run, "-o", name, status=2).stderr
    assert (tool.folder / "mine").read_text() == text


@pytest.mark.parametrize("command", WRITERS)
def test_its_own_kind_is_replaced_behind_a_link_and_keeps_its_mode(tool, command):
    target, link = tool.folder / "target", tool.folder / "link"
    link.symlink_to("target")
    tool.run(*command, tool.sweep(CONFIG), "-o", link)
    before = target.read_bytes()
    target.chmod(0o640)
    tool.run(*command, tool.sweep(CONFIG, "--cases", 60), "-o", link)
    assert link.is_symlink() and mode_of(target) == 0o640 and target.read_bytes() != before


def test_an_export_of_nothing_leaves_the_last_one(tool):
    run = tool.sweep(CONFIG)
    tool.run("export", run, "-o", "rows.csv")
    tool.run("export", run, "-o", "rows.csv", "--dtype", "bf16", status=3)
    assert len((tool.folder / "rows.csv").read_text().splitlines()) == 51


def test_an_export_to_the_standard_output_adds_to_a_log(tool):
    command = tool.command("export", tool.sweep(CONFIG), "-o", "/dev/stdout")
    with open(tool.folder / tool.write("log", "earlier\n"), "a") as log:
        subprocess.run(command, stdout=log, check=True)
    assert (tool.folder / "log").read_text().startswith("earlier\nsuite,op")


def annotate(path):
    with h5py.File(path, "r+") as run:
        run.attrs["commit"] = "abc é"
        run["results/seconds"].attrs["limits"] = [1.5, 2.5]
        run["cases"].attrs["empty"] = h5py.Empty("f")
        run["notes/labels"] = ["one", "two"]
        run["notes"].attrs["author"] = "me"
        run["results/reviewed"] = np.arange(50)
        run["latest"] = h5py.SoftLink("/notes/labels")
        run["elsewhere"] = h5py.ExternalLink("missing.h5", "/x")


def assert_annotated(path):
    with h5py.File(path) as run:
        assert run.attrs["commit"] == "abc é" and run["notes"].attrs["author"] == "me"
        assert list(run["results/seconds"].attrs["limits"]) == [1.5, 2.5]
        assert "empty" in run["cases"].attrs and list(run["latest"].asstr()) == ["one", "two"]
        assert list(run["results/reviewed"]) == list(range(50))
        assert run.get("elsewhere", getlink=True).filename == "missing.h5"
        assert len(run["cases/index"]) == 80


@pytest.mark.parametrize("how", ["sweep", "merge"])
def test_an_extended_run_keeps_its_mode_its_link_and_its_additions(tool, how):
    (tool.folder / "store").mkdir()
    link, target = tool.folder / "run.h5", tool.folder / "store/real.h5"
    link.symlink_to("store/real.h5")
    tool.sweep(CONFIG)
    annotate(target)
    target.chmod(0o640)
    backups = [tool.write(name, "mine") for name in ("run.h5.tmp", "store/real.h5.tmp")]
    if how == "sweep":
        tool.sweep(CONFIG, "--cases", 80)
    else:
        tool.run("merge", tool.sweep(CONFIG, "--cases", 80, output="more.h5"), "-o", link)
    assert link.is_symlink() and mode_of(target) == 0o640
    assert_annotated(target)
    assert all((tool.folder / name).read_text() == "mine" for name in backups)


def leave_a_journal(tool, output="run.h5"):
    """Kills an endless sweep once it has journalled some cases."""
    config = tool.write("endless.yaml", str({"suites": [{**SUITE, "cases": 10**9}]}))
    journal = tool.folder / f"{output}.journal"
    command = tool.command("sweep", config, "-o", output, "--jobs", 1)
    with subprocess.Popen(command, cwd=tool.folder, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: size_of(journal) > 100_000)
        os.kill(process.pid, signal.SIGKILL)
    return journal


def test_a_private_runs_journal_is_private(tool):
    tool.sweep(CONFIG).chmod(0o600)
    assert mode_of(leave_a_journal(tool)) == 0o600
    assert tool.json("summary", "run.h5")["cases"] > 50


def test_a_leftover_journal_does_not_hide_another_run(tool):
    journal = leave_a_journal(tool)
    other = {"suites": [{**SUITE, "op": "softmax"}]}
    shutil.copy(tool.sweep(other, output="other.h5"), tool.folder / "run.h5")
    done = tool.run("summary", "run.h5")
    assert "among 50 cases" in done.stdout and "softmax" in done.stdout
    assert "run.h5.journal does not continue run.h5" in done.stderr and journal.exists()


@pytest.mark.parametrize(
    "flags", ["-o run.h5 --shard $RANK/2", "-o run-$RANK.h5", "-o run.h5 --seed $RANK"]
)
def test_ranks_with_different_arguments_are_refused(tool, flags):
    tool.write("c.yaml", str(CONFIG))
    script = f'RANK=$OMPI_COMM_WORLD_RANK; exec "$0" sweep c.yaml {flags}'
    command = [*tool.command(ranks=2)[:-1], "sh", "-c", script, tool.path]
    done = subprocess.run(command, cwd=tool.folder, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "give them the same arguments" in done.stderr
    assert not list(tool.folder.glob("*.h5*"))


@pytest.mark.parametrize(("asked", "passed"), [({}, "unset"), ({"SLURM_CPUS_PER_TASK": "8"}, "8")])
def test_the_slurm_script_limits_cpus_only_when_asked(tool, asked, passed):
    srun = tool.folder / tool.write("srun", '#!/bin/sh\necho "${SRUN_CPUS_PER_TASK-unset}"\n')
    srun.chmod(0o755)
    env = {"PATH": f"{tool.folder}:{os.environ['PATH']}", **asked}
    script = tool.root / "scripts/sweep.sbatch"
    assert subprocess.check_output(["bash", script], env=env, text=True).strip() == passed
