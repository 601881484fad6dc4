"""Sweeps the suites of samples/, in which a comment `# is: WORDS` says what a line should get."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parent / "samples"


def python_with(*modules):
    python = (modules and os.environ.get("TOLSWEEP_PYTHON")) or sys.executable
    probe = f"import importlib.util as u; assert all(map(u.find_spec, {[*modules, 'pytest']}))"
    if subprocess.run([python, "-c", probe], capture_output=True, check=False).returncode != 0:
        assert not os.environ.get("TOLSWEEP_TEST_NEEDS_LIBRARIES")
        pytest.skip(f"{python} lacks one of {modules}")
    return python


class Suite:
    """A copy of a sample, as test_NAME.py in a repository of its own."""

    def __init__(self, tool, name, *modules):
        self.tool = tool
        self.python = python_with(*modules)
        self.file = f"test_{name}.py"
        self.path = tool.folder / self.file
        shutil.copy(SAMPLES / f"{name}.py", self.path)
        shutil.copy(SAMPLES / "project.py", tool.folder)

    def sweep(self, trials, *flags, select=(), output="run.h5", status=(0, 1)):
        words = ["pytest", "-o", output, "--trials", trials, "-j", 1, "--json", *flags]
        env = {"TOLSWEEP_PYTHON": self.python}
        done = self.tool.run(*words, "--", self.file, *select, env=env, status=status)
        self.answer = json.loads(done.stdout)
        return self.answer

    def rows(self, test):
        return [row for row in self.answer["assertions"] if re.search(rf"::{test}\b", row["test"])]

    def row(self, test):
        (row,) = self.rows(test)
        return row

    def marks(self):
        lines = enumerate(self.path.read_text().splitlines(), 1)
        return {n: set(m[1].split()) for n, line in lines if (m := re.search(r"# is: (.*)", line))}

    def found(self):
        """The words that each line has earned, for comparing with `marks`."""
        words = {}
        for row in self.answer["assertions"]:
            assert row["file"] == self.file
            earned = {key for key in ("flaky", "vacuous", "broken", "heavy_tail") if row[key]}
            words.setdefault(row["line"], set()).update({row["state"], *earned})
        return words

    def shell(self, command):
        return subprocess.run(
            command, shell=True, cwd=self.tool.folder, capture_output=True, text=True, check=False
        )

    def pytest(self, *words):
        """Plain pytest, with the plugin there to be found."""
        folder = self.tool.build / "lib/tolsweep/python"
        return self.shell(f"PYTHONPATH={folder} {self.python} -m pytest -q {' '.join(words)}")

    def apply_patch(self, *flags):
        patch = self.tool.run("recommend", "run.h5", "--format", "patch", *flags).stdout
        subprocess.run(["git", "apply"], input=patch.encode(), cwd=self.tool.folder, check=True)
        return patch


def changed_lines(before, after):
    pairs = zip(before.splitlines(), after.splitlines(), strict=True)
    return [old for old, new in pairs if old != new]


def is_plausible(row, rate):
    """Whether the failures are within four standard deviations of a known rate."""
    trials = row["trials"]
    return abs(row["failures"] - rate * trials) <= 4 * (trials * rate * (1 - rate)) ** 0.5
