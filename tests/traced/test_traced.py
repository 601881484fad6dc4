"""Traced values and bounds. The checks are in checks_*.py, and share one process that has torch."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from providers.outcomes import python_with

FOLDER = Path(__file__).parent
PACKAGE = FOLDER.parents[1] / "python"
CHECKS = [
    f"{path.stem}.{name}"
    for path in sorted(FOLDER.glob("checks_*.py"))
    for name in re.findall(r"^def (check_\w+)", path.read_text(), re.MULTILINE)
]


@pytest.fixture(scope="module")
def failures():
    env = python_with("torch", "numpy")
    done = subprocess.run(
        [env["TOLSWEEP_PYTHON"], FOLDER / "run_checks.py", *CHECKS],
        env={**os.environ, **env, "PYTHONPATH": str(PACKAGE), "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("check", CHECKS)
def test(failures, check):
    if failures[check]:
        pytest.fail(failures[check], pytrace=False)


def test_every_cited_equation_is_derived():
    page = (PACKAGE.parent / "docs" / "bounds-traced.md").read_text()
    code = "".join(path.read_text() for path in (PACKAGE / "tolsweep" / "traced").rglob("*.py"))
    assert set(re.findall(r"\(T\d+\)", code)) == set(re.findall(r"\(T\d+\)", page))
