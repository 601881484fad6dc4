"""What the providers' tests share: reading a run's rows, and finding interpreters."""

import functools
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import h5py
import pytest

KERNELS = Path(__file__).resolve().parent / "kernels"
NONDETERMINISTIC, DID_NOT_REPEAT = 1, 2


def _plain(column):
    return [v.decode() if isinstance(v, bytes) else v for v in column[:].tolist()]


def rows(path):
    """Each result, with its message, and with the columns of its case under `case`."""
    with h5py.File(path) as run:
        cases = {name: _plain(column) for name, column in run["cases"].items()}
        results = {name: _plain(column) for name, column in run["results"].items()}
        messages = bytes(run["messages"][:])
    found, at = [], 0
    for values in zip(*results.values(), strict=True):
        row = SimpleNamespace(**dict(zip(results, values, strict=True)))
        row.case = SimpleNamespace(**{name: column[row.case] for name, column in cases.items()})
        row.message = messages[at : at + row.message_size].decode()
        at += row.message_size
        found.append(row)
    return found


def assert_only_three_rows(results, verdict, reason=None, message=""):
    """Every case with three rows got the verdict, and every other one is untouched."""
    chosen = [row for row in results if row.case.dim_rows == 3]
    others = [row for row in results if row.case.dim_rows != 3]
    assert chosen and others
    assert {(row.verdict, row.flags) for row in others} == {("ok", 0)}
    assert {row.verdict for row in chosen} == {verdict}
    assert reason is None or {row.reason for row in chosen} == {reason}
    assert all(message in row.message for row in chosen), chosen[0].message
    return chosen


@functools.cache
def _has(python, modules):
    check = f"import importlib.util as u; assert all(map(u.find_spec, {modules!r}))"
    return subprocess.run([python, "-c", check], capture_output=True, check=False).returncode == 0


def skip_for_lack_of(what):
    """Where the libraries were installed on purpose, a skip would hide a broken installation."""
    end = pytest.fail if os.environ.get("TOLSWEEP_TEST_NEEDS_LIBRARIES") else pytest.skip
    end(f"there is no {what}")


def python_with(*modules):
    """The environment for an interpreter that has the modules. Without one, the test is skipped."""
    for python in (sys.executable, os.environ.get("TOLSWEEP_PYTHON") or "python3"):
        if _has(python, modules):
            return {"TOLSWEEP_PYTHON": python, "PYTHONDONTWRITEBYTECODE": "1"}
    return skip_for_lack_of(f"interpreter with {' and '.join(modules)} in TOLSWEEP_PYTHON")
