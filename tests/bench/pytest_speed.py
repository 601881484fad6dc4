#!/usr/bin/env python3
"""What a trial of `tolsweep pytest` costs, in CPU time and in memory.

A trial's cost is the difference between runs of N and of 10 N trials, over the whole process tree,
from start to exit. So it includes the journal, run.h5 and the answer, and leaves out the imports.
The test's own time is taken in a warm process: of a bare call, and of one under plain pytest. A
process for each seed is `pytest --tolsweep-trial`. These alternate, and each figure is a median.

TOLSWEEP_PYTHON must name an interpreter that has pytest, numpy and, for the torch tests, PyTorch.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NUMPY = """
import numpy as np

def test_it():
    x = np.random.default_rng(0).standard_normal(64)
    np.testing.assert_allclose(np.exp(x.astype(np.float32)), np.exp(x), rtol=1e-5)
"""

# run.h5 is written in blocks of rows. This test fills them within N trials, and the others do not.
TEN = "import random\ndef test_it():\n    error = random.random()\n" + 10 * "    assert error < 2\n"

SMALL = """
import torch

def test_it():
    torch.manual_seed(0)
    x = torch.randn(8, 256).bfloat16()
    expected = torch.nn.functional.layer_norm(x.float(), [256]).bfloat16()
    torch.testing.assert_close(torch.nn.functional.layer_norm(x, [256]), expected)
"""

LARGE = """
import torch

def test_it():
    torch.manual_seed(0)
    x = torch.rand(1024, 2048)
    torch.testing.assert_close(x * 0.1, x / 10)
"""

# Each test's source, and its N.
TESTS = {
    "numpy": (NUMPY, 500),
    "ten-assertions": (TEN, 2000),
    "small-torch": (SMALL, 500),
    "large-torch": (LARGE, 15),
}

HEADINGS = [
    "Test",
    "A trial, ms",
    "A bare call",
    "1.3 x that + 2",
    "Under pytest",
    "A process",
    "Process / trial",
    "N",
    "Command's MB at N, 10 N",
    "Worker's MB",
]

BARE_CALLS = """
import sys, time
from test_bench import test_it
for _ in range(3):
    test_it()
calls = int(sys.argv[1])
start = time.process_time()
for _ in range(calls):
    test_it()
print((time.process_time() - start) / calls)
"""

UNDER_PYTEST = """
import sys, time
import pytest

class Repeating:
    starts = []

    def pytest_generate_tests(self, metafunc):
        metafunc.fixturenames.append("call")
        metafunc.parametrize("call", range(calls + 4))

    def pytest_runtest_logstart(self):
        self.starts.append(time.process_time())

calls = int(sys.argv[1])
assert pytest.main(["-q"], [Repeating()]) == 0
print((Repeating.starts[-1] - Repeating.starts[3]) / calls)
"""

CONFTEST = """
import os, shutil

def pytest_unconfigure():
    shutil.copy("/proc/self/status", f"worker-{os.getpid()}")
"""


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def peak_megabytes(status):
    lines = [line for line in Path(status).read_text().splitlines() if line.startswith("VmHWM:")]
    return int(lines[0].split()[1]) / 1024 if lines else 0


def sweep(options, folder, trials):
    """Returns the CPU seconds, and the peak memory of the command and of its worker."""
    for old in [*folder.glob("worker-*"), *folder.glob("run.h5")]:
        old.unlink()
    command = [options.tolsweep, "pytest", "-o", "run.h5", "--jobs", "1", "--trials", str(trials)]
    before, peak = children_cpu_seconds(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, **quiet) as process:
        # The system's own account of a child would include its worker.
        while process.poll() is None:
            peak = max(peak, peak_megabytes(f"/proc/{process.pid}/status"))
            time.sleep(0.005)
    if process.returncode != 0:
        sys.exit(f"{' '.join(command)} ended with status {process.returncode}")
    return children_cpu_seconds() - before, peak, max(map(peak_megabytes, folder.glob("worker-*")))


def python(options, folder, *words):
    package = Path(options.tolsweep).parent.parent / "lib" / "tolsweep" / "python"
    command = [os.environ.get("TOLSWEEP_PYTHON", "python3"), *map(str, words)]
    settings = {"OMP_NUM_THREADS": "1", **os.environ, "PYTHONPATH": str(package)}
    return subprocess.run(command, cwd=folder, env=settings, capture_output=True, check=True).stdout


def one_round(options, folder, trials):
    bare, under_pytest = (
        float(python(options, folder, "-c", script, 2 * trials).split()[-1])
        for script in (BARE_CALLS, UNDER_PYTEST)
    )
    few, many = sweep(options, folder, trials), sweep(options, folder, 10 * trials)
    before = children_cpu_seconds()
    python(options, folder, "-m", "pytest", "--tolsweep-trial", 1)
    process = children_cpu_seconds() - before
    trial = (many[0] - few[0]) / (9 * trials)
    return trial, bare, under_pytest, process, few[1], many[1], few[2], many[2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tolsweep", type=os.path.abspath)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--test", choices=TESTS, action="append")
    options = parser.parse_args()
    print(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
    for name in options.test or TESTS:
        source, trials = TESTS[name]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "test_bench.py").write_text(source)
            Path(folder, "conftest.py").write_text(CONFTEST)
            rounds = [one_round(options, Path(folder), trials) for _ in range(options.rounds)]
        trial, bare, under_pytest, process, *peaks = map(statistics.median, zip(*rounds))
        least, most = (1e3 * end(figures[0] for figures in rounds) for end in (min, max))
        print(
            f"| {name} | {1e3 * trial:.2f} ({least:.2f} to {most:.2f}) | {1e3 * bare:.2f} "
            f"| {1.3e3 * bare + 2:.2f} | {1e3 * under_pytest:.2f} | {1e3 * process:.0f} "
            f"| {process / trial:.0f} | {trials} "
            f"| {peaks[0]:.1f}, {peaks[1]:.1f} | {peaks[2]:.1f}, {peaks[3]:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
