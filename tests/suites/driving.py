"""What the tests of `tolsweep pytest`'s driver share."""

import json
import os
import sys

import h5py
import pytest
from runs import is_alive, wait_until

TRIALS = 24
ANSWERED = (0, 1)  # with a finding or without

# `is_unlucky` holds in the first trial after trial 0, whenever and wherever that is run.
PREAMBLE = """
import os, pathlib, resource, signal, time
import numpy as np
import pytest

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

def draw():
    return np.random.default_rng(7).random()

def is_as_written():
    return draw() == 0.625095466604667

def is_unlucky():
    unlucky = pathlib.Path("unlucky")
    if not is_as_written() and not unlucky.exists():
        unlucky.write_text(repr(draw()))
    return unlucky.exists() and unlucky.read_text() == repr(draw())

def measure():
    np.testing.assert_allclose(np.float32(draw()), draw(), rtol=1e-6)

def crash():
    os.kill(os.getpid(), signal.SIGSEGV)

def test_first():
    measure()
"""


@pytest.fixture(scope="module", autouse=True)
def environment():
    """A file of tests gets this by importing it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOLSWEEP_PYTHON", sys.executable)
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):  # or a report would look like a finding
            patch.setenv(name, f"{os.environ.get(name, '')}:exitcode=66")
        yield


def arguments(*flags, output="run.h5", trials=TRIALS, jobs=1, tests=("tests", "-q")):
    return ["pytest", "-o", output, "--trials", trials, "--jobs", jobs, *flags, "--", *tests]


def sweep(tool, *flags, status=ANSWERED, ranks=None, env=None, **settings):
    return tool.run(*arguments(*flags, **settings), status=status, ranks=ranks, env=env)


def outcomes_of(path):
    """Each test's verdicts, by trial."""
    with h5py.File(path) as run:
        described = dict(zip(run["assertions/id"], map(json.loads, run["assertions/description"])))
        trials = run["cases/index"][:][run["results/case"][:]]
        outcomes = {}
        for trial, row, verdict in zip(trials, run["results/kernel"], run["results/verdict"]):
            if described[row]["form"] == "test":
                name = described[row]["test"].rpartition("::")[2]
                outcomes.setdefault(name, {})[int(trial)] = verdict.decode()
    return outcomes


def files_in(tool):
    """Apart from the caches that any run of pytest leaves."""
    paths = [path.relative_to(tool.folder) for path in tool.folder.rglob("*") if path.is_file()]
    return {str(path) for path in paths if not {"__pycache__", ".pytest_cache"} & set(path.parts)}


def words_of(done):
    return " ".join((done.stdout + done.stderr).split())


def assert_all_end(pids):
    assert pids
    wait_until(lambda: not any(map(is_alive, pids)))
