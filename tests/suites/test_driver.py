"""However `tolsweep pytest` is shared out, stopped or merged, it stores each trial once."""

import json
import os
import re
import shlex
import shutil
import signal
import struct
import subprocess

import h5py
import numpy as np
import pytest
from driving import (
    ANSWERED,
    PREAMBLE,
    TRIALS,
    arguments,
    assert_all_end,
    environment,  # noqa: F401
    files_in,
    outcomes_of,
    sweep,
    words_of,
)
from runs import WHO_AND_WHEN, columns, descendants, wait_until

REPEATED = 32  # the flag of each job's first failure of a test, which it replays alone
FRAME_HEAD = struct.Struct("<8sIIQ")

PROJECT = {
    "pytest.ini": "[pytest]\n",
    "kernel.py": "def narrow(x):\n    return x.astype('float32')\n",
    "lazy.py": "SIZE = 32\n",
    "helper.py": """
import numpy as np

def check(actual, expected, rtol):
    np.testing.assert_allclose(actual, expected, rtol=rtol)
""",
    # With HOLD_AFTER set, a worker waits in that call for the file `go`, and is slow afterwards.
    "conftest.py": """
import itertools, os, pathlib, time
import pytest

calls = itertools.count()

@pytest.fixture
def gate():
    if next(calls) >= int(os.environ.get("HOLD_AFTER", 1 << 60)):
        pathlib.Path("held").touch()
        while not os.path.exists("go"):
            time.sleep(0.01)
        time.sleep(float(os.environ.get("PAUSE", 0)))
""",
    # The branches give the trials different assertions, which shards meet in different orders.
    "tests/test_sample.py": """
import numpy as np
import pytest
from helper import check
from kernel import narrow

@pytest.mark.parametrize("rtol", [1e-6, 5e-8])
def test_rounding(rtol):
    import lazy
    x = np.random.default_rng(1).standard_normal(lazy.SIZE)
    check(narrow(x), x, rtol)

def test_branches(gate):
    x = np.random.default_rng(2).random(8)
    if x[0] < 0.25:
        np.testing.assert_allclose(narrow(x), x, rtol=1e-6)
    elif x[0] < 0.5:
        np.testing.assert_allclose(narrow(x + 1), x + 1, rtol=2e-6)
    elif x[0] < 0.75:
        np.testing.assert_allclose(narrow(x + 2), x + 2, rtol=3e-6)
    else:
        np.testing.assert_allclose(narrow(x + 3), x + 3, rtol=4e-6)
""",
}


def write_project(tool):
    (tool.folder / "tests").mkdir()
    for name, text in PROJECT.items():
        tool.write(name, text)


def rows_of(path):
    """By device, trial and id, since a trial's rows come in the order that they were first met."""
    table = columns(path)
    table["results/flags"] &= ~REPEATED
    names = [n for n in table.keys() - WHO_AND_WHEN - {"results/case"} if n.startswith("results/")]
    ends = np.cumsum(table["results/hull_size"], dtype=int)
    rows = {}
    for row, case in enumerate(table["results/case"]):
        hull = slice(ends[row] - table["results/hull_size"][row], ends[row])
        key = table["cases/suite"][case].decode(), int(table["cases/index"][case])
        rows[(*key, table["results/kernel"][row].decode())] = {
            **{name: table[name][row].tobytes() for name in names},
            "hull": (table["hulls/ref"][hull].tobytes(), table["hulls/err"][hull].tobytes()),
        }
    assert len(rows) == len(ends)
    return rows


def trials_of(path):
    return sorted({trial for _, trial, _ in rows_of(path)})


def ids_of(path):
    with h5py.File(path) as run:
        return list(run["assertions/id"].asstr()[:])


def on_device(name, rows, trials=range(TRIALS + 1)):
    return {(name, trial, row): cells for (_, trial, row), cells in rows.items() if trial in trials}


@pytest.fixture(scope="module")
def whole(shared_tool):
    write_project(shared_tool)
    sweep(shared_tool)
    return shared_tool.folder / "run.h5"


@pytest.fixture(scope="module")
def clean(whole):
    rows = rows_of(whole)
    assert trials_of(whole) == list(range(TRIALS + 1)) and len(rows) == 6 * (TRIALS + 1)
    return rows


@pytest.fixture(scope="module")
def device(clean):
    return next(iter(clean))[0]


@pytest.fixture
def project(tool):
    write_project(tool)
    return tool


@pytest.fixture
def finished(project, whole):
    shutil.copy(whole, project.folder)
    return project


@pytest.fixture
def start(tool):
    """Starts the command, and returns once a test has made the file `held`."""
    started = []

    def start_until_held(*flags, env=None, **settings):
        process = subprocess.Popen(
            tool.command(*arguments(*flags, **settings)),
            cwd=tool.folder,
            env={**os.environ, "HOLD_AFTER": "8", **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        started.append(process)
        wait_until(lambda: (tool.folder / "held").exists() or process.poll() is not None)
        assert process.poll() is None, process.communicate()[0]
        (tool.folder / "held").unlink()
        return process

    yield start_until_held
    for process in started:
        process.kill()
        process.wait()


def exported_trials(tool, run="run.h5"):
    lines = tool.run("export", run, "--format", "jsonl").stdout.splitlines()
    return {(row["device"], row["trial"]) for row in map(json.loads, lines)}


def leave_journal(tool, start, *flags, **settings):
    """Kills a run that holds trials 0 to 6. The gate's calls include one replay of trial 0."""
    process = start(*flags, **settings)
    wait_until(lambda: len(exported_trials(tool, settings.get("output", "run.h5"))) >= 7)
    family = descendants(process.pid)
    process.kill()
    process.wait()
    assert_all_end(family)


@pytest.mark.parametrize(("jobs", "ranks"), [(2, None), (1, 2)])
def test_jobs_and_ranks_give_the_same_rows(project, clean, jobs, ranks):
    sweep(project, jobs=jobs, ranks=ranks)
    assert rows_of(project.folder / "run.h5") == clean
    assert files_in(project) == {*PROJECT, "run.h5"}


def test_each_rank_sees_its_own_card(tool):
    test = "def test_card():\n    open(f'saw-{os.getppid()}-{os.environ[NAME]}', 'w').close()\n"
    # Neither rank may finish the run before the other has begun.
    wait = "    while len(list(pathlib.Path().glob('saw-*'))) < 2:\n        time.sleep(0.01)\n"
    tool.write("test_card.py", PREAMBLE + "NAME = 'CUDA_VISIBLE_DEVICES'\n" + test + wait)
    sweep(tool, tests=["test_card.py"], trials=2, ranks=2, env={"CUDA_VISIBLE_DEVICES": "0,1"})
    ranks, cards = zip(*(path.name.split("-")[1:] for path in tool.folder.glob("saw-*")))
    assert sorted(cards) == ["0", "1"] and len(set(ranks)) == 2


def test_time_ends_a_run_in_good_order(project, clean, device):
    # On a slow machine the time may be up before the first trial, and then nothing is measured.
    sweep(project, "--time", "0.5s", trials=10**8, status=(*ANSWERED, 3))
    trials = trials_of(project.folder / "run.h5")
    assert trials == list(range(len(trials)))
    assert on_device(device, rows_of(project.folder / "run.h5")) == on_device(device, clean, trials)
    assert files_in(project) == {*PROJECT, "run.h5"}


def test_shards_merge_into_the_whole_run(project, clean):
    shards = [f"shard-{i}.h5" for i in range(3)]
    for i, shard in enumerate(shards):
        sweep(project, "--shard", f"{i}/3", output=shard)
        assert trials_of(project.folder / shard) == [0, *range(8 * i + 1, 8 * i + 9)]
    assert len({tuple(ids_of(project.folder / shard)) for shard in shards}) > 1
    account = project.json("merge", *shards[::-1], "-o", "run.h5")
    assert [account[key] for key in ("cases", "duplicates", "conflicts")] == [TRIALS, 0, 0]
    assert rows_of(project.folder / "run.h5") == clean

    said = project.run("merge", shards[0], shards[2], "-o", "holed.h5").stdout
    assert "16 trials are in" in said and "trials 9..16" in said
    assert "holds 16 of 24 trials. Only the 8 " in project.run("export", "holed.h5").stderr
    project.run(*shlex.split(said.partition(": tolsweep ")[2]), status=ANSWERED)
    assert rows_of(project.folder / "holed.h5") == clean


def test_a_shard_with_no_share_holds_trial_0(project):
    sweep(project, "--shard", "0/4", trials=2, status=3)
    assert trials_of(project.folder / "run.h5") == [0]


def test_a_killed_run_is_read_and_resumed(project, clean, start):
    leave_journal(project, start)
    assert files_in(project) == {*PROJECT, "run.h5.journal"}
    assert project.json("summary", "run.h5", status=ANSWERED)["assertions"]
    assert "resuming after 6" in sweep(project).stderr
    assert rows_of(project.folder / "run.h5") == clean
    assert files_in(project) == {*PROJECT, "run.h5"}


def test_sigterm_drains_and_stops(project, clean, start):
    process = start(env={"PAUSE": "0.3"})
    family = descendants(process.pid)
    process.terminate()
    project.write("go", "")
    assert "a signal stopped the run" in process.communicate()[0]
    assert process.returncode == 3 and not (project.folder / "run.h5.journal").exists()
    assert_all_end(family)
    assert 7 <= len(trials_of(project.folder / "run.h5")) <= TRIALS
    sweep(project)
    assert rows_of(project.folder / "run.h5") == clean


def test_ctrl_c_ends_a_collection_that_hangs(tool, start):
    tool.write("test_slow.py", "import time\nopen('held', 'w').close()\ntime.sleep(600)\n")
    # A shell's background job would inherit a SIGINT that is ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = start(tests=["test_slow.py"])
    signal.signal(signal.SIGINT, before)
    family = descendants(process.pid)
    process.send_signal(signal.SIGINT)
    assert process.wait(120) == -signal.SIGINT
    assert_all_end(family)
    assert files_in(tool) == {"test_slow.py"}


def test_a_worker_killed_from_outside_costs_nothing(project, clean, start):
    process = start()
    family = descendants(process.pid)
    os.kill(family[0], signal.SIGKILL)  # the first to start; any other replays failures
    project.write("go", "")
    assert process.wait() in ANSWERED
    assert rows_of(project.folder / "run.h5") == clean
    assert_all_end(family)


def frames_of(journal):
    """Each frame's kind, and where its payload lies."""
    at = 0
    while at < len(journal):
        _, kind, size, _ = FRAME_HEAD.unpack_from(journal, at)
        at += FRAME_HEAD.size + size
        yield kind, slice(at - size, at)


def test_damage_to_the_manifests_misnames_no_assertion(project, clean, start):
    leave_journal(project, start)
    path = project.folder / "run.h5.journal"
    journal = bytearray(path.read_bytes())
    manifests = [place for kind, place in frames_of(journal) if kind == 1]
    counts = [len(json.loads(journal[place])["assertions"]) for place in manifests]
    assert counts[-1] > 6  # so a trial after trial 0 has met a new one
    for place, count in zip(manifests, counts):
        journal[place.start] ^= count > 6
    path.write_bytes(journal)
    assert "are damaged" in sweep(project).stderr
    assert rows_of(project.folder / "run.h5") == clean


def test_a_run_is_extended_and_never_shrinks(project, clean):
    sweep(project, trials=5)
    assert "resuming after 5" in sweep(project).stderr
    assert rows_of(project.folder / "run.h5") == clean
    before = (project.folder / "run.h5").stat()
    for trials in (TRIALS, 5):
        again = sweep(project, trials=trials)
        assert "Sweeping" not in again.stderr and f"{TRIALS} trials" in words_of(again)
    after = (project.folder / "run.h5").stat()
    assert (before.st_ino, before.st_mtime_ns) == (after.st_ino, after.st_mtime_ns)


def assert_refused(tool, whole, reason, *flags, **settings):
    said = sweep(tool, *flags, status=2, **settings).stderr
    assert reason in said
    assert (tool.folder / "run.h5").read_bytes() == whole.read_bytes()
    assert not (tool.folder / "run.h5.journal").exists()
    return said


@pytest.mark.parametrize("name", PROJECT)
def test_an_edited_file_is_refused(finished, whole, name):
    finished.write(name, PROJECT[name] + "# edited\n")
    assert_refused(finished, whole, f"{name} has changed")


def test_an_added_test_is_refused_with_a_command_that_works(finished, whole):
    finished.write("tests/test_more.py", PREAMBLE)
    command = assert_refused(finished, whole, "the list of tests has changed").splitlines()[-1]
    assert command.endswith("--replace-stale -- tests -q")
    assert "discarded" in finished.run(*shlex.split(command)[1:], status=ANSWERED).stderr
    assert len(outcomes_of(finished.folder / "run.h5")["test_first"]) == TRIALS + 1


def test_mix_builds_goes_on_after_an_edit(finished, clean, device):
    finished.write("kernel.py", PROJECT["kernel.py"] + "# edited\n")
    assert f"resuming after {TRIALS}" in sweep(finished, "--mix-builds", trials=TRIALS + 1).stderr
    assert on_device(device, rows_of(finished.folder / "run.h5")) == clean


def test_other_arguments_or_another_seed_make_another_run(finished, whole, clean):
    held = "holds a run of `tolsweep pytest -- tests -q`"
    assert_refused(finished, whole, held, tests=["tests", "-k", "rounding"])
    assert_refused(finished, whole, held, "--seed", 1)
    sweep(finished, "--seed", 1, output="other.h5", trials=1)
    other = rows_of(finished.folder / "other.h5")
    assert all((clean.get(key) == cells) == (key[1] == 0) for key, cells in other.items())
    assert "--seed 1" in finished.run("merge", "run.h5", "other.h5", "-o", "x.h5", status=2).stderr


def test_a_sweep_and_a_run_of_pytest_never_mix(finished, whole):
    config = {"op": "sum", "kernels": ["fused"], "shape": {"rows": 1, "cols": 4}, "cases": 2}
    swept = finished.sweep({"suites": [config]}, output="sweep.h5")
    before = swept.read_bytes()
    assert "holds a run of a config" in sweep(finished, output="sweep.h5", status=2).stderr
    for command in (
        ["sweep", "sweep.h5.yaml", "-o", "run.h5"],
        ["merge", "run.h5", "sweep.h5", "-o", "both.h5"],
        ["merge", "sweep.h5", "run.h5", "-o", "both.h5"],
        ["merge", "sweep.h5", "-o", "run.h5"],
        ["merge", "run.h5", "-o", "sweep.h5"],
    ):
        assert re.search("run of (a config|`tolsweep)", finished.run(*command, status=2).stderr)
    assert swept.read_bytes() == before
    assert (finished.folder / "run.h5").read_bytes() == whole.read_bytes()
    assert files_in(finished) == {*PROJECT, "run.h5", "sweep.h5", "sweep.h5.yaml"}


def install(tool, version):
    """An environment with its own version of a package, which the tests then import."""
    folder = tool.folder / f"env-{version}" / "site-packages"
    (folder / f"driver-{version}.dist-info").mkdir(parents=True)
    (folder / f"driver-{version}.dist-info/METADATA").write_text(f"Version: {version}\n")
    (folder / f"driver-{version}.dist-info/RECORD").write_text("driver.py,,\n")
    (folder / "driver.py").write_text(f"VERSION = {version}\n")
    tool.write("lazy.py", PROJECT["lazy.py"] + "import driver\n")
    return {"PYTHONPATH": str(folder)}


def test_devices_merge_with_their_own_packages(project, clean):
    one, two = install(project, 1), install(project, 2)
    sweep(project, "--device-name", "A", output="a.h5", env=one)
    sweep(project, "--device-name", "B", "--shard", "1/3", output="b1.h5", env=two)
    sweep(project, "--device-name", "B", "--shard", "2/3", output="b2.h5", env=two)
    assert len({tuple(ids_of(project.folder / run)) for run in ("a.h5", "b1.h5", "b2.h5")}) > 1
    so_far = on_device("A", clean) | on_device("B", clean, [0, *range(9, TRIALS + 1)])
    account = project.json("merge", "a.h5", "b2.h5", "b1.h5", "-o", "run.h5")
    assert account["gaps"] == [{"suite": "B", "first": 1, "cases": 8}]
    assert rows_of(project.folder / "run.h5") == so_far
    project.run("merge", "a.h5", "b1.h5", "-o", "b2.h5")
    assert rows_of(project.folder / "b2.h5") == so_far

    assert "driver was 2" in sweep(project, "--device-name", "B", env=one, status=2).stderr
    sweep(project, "--device-name", "B", env=two)
    assert rows_of(project.folder / "run.h5") == on_device("A", clean) | on_device("B", clean)

    project.write("kernel.py", PROJECT["kernel.py"] + "# edited\n")
    sweep(project, "--device-name", "C", output="c.h5", trials=1, env=two)
    said = project.run("merge", "a.h5", "c.h5", "-o", "x.h5", status=2).stderr
    assert "kernel.py has changed" in said


def test_a_run_copied_beside_another_devices_journal_loses_nothing(
    project, clean, device, start, whole
):
    leave_journal(project, start, "--device-name", "B")
    shutil.copy(whole, project.folder)
    assert len(exported_trials(project)) == TRIALS + 1
    sweep(project, "--device-name", "B")
    assert rows_of(project.folder / "run.h5") == clean | on_device("B", clean)
