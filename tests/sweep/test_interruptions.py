"""Whatever stops a run, the same command finishes it, with the rows of a clean one."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys

import pytest
from runs import assert_same_rows, descendants, is_alive, role_of, size_of, wait_until

CONFIG = {
    "seed": 3,
    "suites": [
        {
            "op": "layer_norm",
            "kernels": ["fused", "unfused"],
            "dtype": "bf16",
            "shape": {"rows": "1..4", "cols": "100..900"},
            "rules": ["torch"],
            "cases": 12000,
        }
    ],
}
ARGS = ["sweep", "c.yaml", "-o", "run.h5", "--jobs", "1"]
JOURNAL_BYTES = 12000 * 6 * 160  # a little under the finished journal's size


@pytest.fixture(scope="module")
def clean(shared_tool):
    return shared_tool.sweep(CONFIG)


@pytest.fixture
def start(tool):
    """Starts the sweep, and returns once its journal has grown to a share of its final size."""
    tool.write("c.yaml", json.dumps(CONFIG))
    started = []

    def start_until(share, ranks=None):
        process = subprocess.Popen(
            tool.command(*ARGS, ranks=ranks), cwd=tool.folder, stdout=subprocess.PIPE, text=True
        )
        started.append(process)
        wait_until(lambda: size_of(tool.folder / "run.h5.journal") > share * JOURNAL_BYTES)
        return process

    yield start_until
    for process in started:
        process.kill()
        process.wait()


def finish(tool, clean, **options):
    account = tool.json(*ARGS, **options)
    assert_same_rows(tool.folder / "run.h5", clean)
    assert sorted(path.name for path in tool.folder.iterdir()) == ["c.yaml", "run.h5"]
    return account


def pid_of(process, role):
    return next(pid for pid in descendants(process.pid) if role_of(pid) == role)


@pytest.mark.parametrize("victim", ["launcher", "rank 0", "rank 1"])
def test_a_killed_run_resumes_and_leaves_no_process(tool, clean, start, victim):
    process = start(random.Random(victim).uniform(0.05, 0.4), ranks=2)
    family = descendants(process.pid)
    os.kill(process.pid if victim == "launcher" else pid_of(process, victim), signal.SIGKILL)
    assert process.wait() != 0
    assert finish(tool, clean)["resumed"] > 0
    wait_until(lambda: not any(map(is_alive, family)))


def test_a_kill_during_the_export(tool, clean, start):
    process = start(0.5)
    wait_until(lambda: (tool.folder / "run.h5.tolsweep-tmp").exists() or process.poll() is not None)
    process.kill()
    assert finish(tool, clean)["resumed"] == 12000


def test_a_worker_killed_from_outside_costs_nothing(tool, clean, start):
    process = start(0.1)
    os.kill(pid_of(process, "worker"), signal.SIGKILL)
    assert process.wait() == 0
    assert_same_rows(tool.folder / "run.h5", clean)


@pytest.mark.parametrize("ranks", [None, 2])
def test_sigusr1_drains_and_stops(tool, clean, start, ranks):
    process = start(0.05, ranks=ranks)
    os.kill(pid_of(process, "rank 1") if ranks else process.pid, signal.SIGUSR1)
    assert "a signal stopped the run" in process.communicate()[0]
    assert process.returncode == 3 and not (tool.folder / "run.h5.journal").exists()
    assert 0 < finish(tool, clean)["resumed"] < 12000


def test_a_stalled_ranks_cases_are_given_out_again(tool, clean, start):
    process = start(0.05, ranks=3)
    stalled = pid_of(process, "rank 2")
    os.kill(stalled, signal.SIGSTOP)
    try:
        wait_until((tool.folder / "run.h5").exists)
    finally:
        os.kill(stalled, signal.SIGCONT)
    assert process.wait() == 0
    assert_same_rows(tool.folder / "run.h5", clean)


HANGS_ONCE = """
import os, time

def total(x):
    try:
        os.close(os.open("hung", os.O_CREAT | os.O_EXCL))
        time.sleep(1000)
    except FileExistsError:
        return x.sum(-1)
"""


def test_a_hang_that_another_job_would_not_see_is_recorded(tool):
    tool.write("once.py", HANGS_ONCE)
    suite = {"op": "sum", "kernels": "numpy:once.py:total", "dtype": "f32", "timeout": "9s"}
    env = {"TOLSWEEP_PYTHON": sys.executable}
    tool.sweep({"suites": [{**suite, "cases": 20}]}, "--jobs", 2, env=env)
    (group,) = tool.json("summary", "run.h5", status=1)["groups"]
    assert (group["verdicts"]["timeout"], group["verdicts"]["ok"]) == (1, 19)


def test_a_stale_journal_does_not_cost_a_fuller_run_its_cases(tool, clean, start):
    process = start(0.05)
    process.kill()
    process.wait()
    shutil.copy(clean, tool.folder / "run.h5")
    assert finish(tool, clean)["resumed"] == 12000


def test_a_file_size_limit(tool, clean):
    tool.write("c.yaml", json.dumps(CONFIG))
    limit = (JOURNAL_BYTES // 2,) * 2
    done = subprocess.run(
        tool.command(*ARGS),
        cwd=tool.folder,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 3 and "run the same command" in done.stderr
    assert finish(tool, clean)["resumed"] > 2000


def test_damage_inside_the_journal_is_reported_and_computed_again(tool, clean, start):
    process = start(0.5)
    process.kill()
    process.wait()
    with open(tool.folder / "run.h5.journal", "r+b") as journal:
        for place in (0, JOURNAL_BYTES // 5):
            journal.seek(place)
            journal.write(b"\xaa" * 4096)
    assert "damaged" in tool.run(*ARGS).stderr
    assert_same_rows(tool.folder / "run.h5", clean)


def test_damage_to_every_manifest_is_reported_too(tool, clean, start):
    process = start(0.5)
    process.kill()
    process.wait()
    journal = tool.folder / "run.h5.journal"
    journal.write_bytes(journal.read_bytes().replace(b"format_version", b"format_versioN"))
    assert "damaged" in tool.run(*ARGS).stderr
    assert_same_rows(tool.folder / "run.h5", clean)


def test_a_second_run_waits_for_the_first_and_analysis_reads_beside_it(tool, start):
    first = start(0.05)
    os.kill(first.pid, signal.SIGSTOP)
    assert 0 < tool.json("summary", "run.h5")["cases"] < 12000
    assert "another run is writing" in tool.run(*ARGS, status=2).stderr
