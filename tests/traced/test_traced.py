"""Traced values and bounds. The checks are in checks_*.py, and share one process that has torch."""

import re
from pathlib import Path

import pytest
from check_runner import checks_in, failures_of, run_checks
from providers.outcomes import python_with

FOLDER = Path(__file__).parent
PACKAGE = FOLDER.parents[1] / "python"


@pytest.fixture(scope="module")
def failures(shared_tool):
    return failures_of(run_checks(FOLDER, shared_tool, python_with("torch", "numpy")))


@pytest.mark.parametrize("check", checks_in(FOLDER))
def test(failures, check):
    if failures[check]:
        pytest.fail(failures[check], pytrace=False)


def test_every_cited_equation_is_derived():
    page = (PACKAGE.parent / "docs" / "bounds-traced.md").read_text()
    code = "".join(path.read_text() for path in (PACKAGE / "tolsweep" / "traced").rglob("*.py"))
    assert set(re.findall(r"\(T\d+\)", code)) == set(re.findall(r"\(T\d+\)", page))
