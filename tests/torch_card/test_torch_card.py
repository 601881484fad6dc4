"""Our Python code's CUDA branches. The checks are in checks_*.py, and share one process."""

from pathlib import Path

import pytest
from check_runner import checks_in, failures_of, run_checks
from providers.outcomes import python_with

FOLDER = Path(__file__).parent


@pytest.fixture(scope="module")
def failures(shared_tool):
    done = run_checks(FOLDER, shared_tool, python_with("torch", "numpy"), first_import="stand_in")
    if "is a CUDA build" in done.stderr:
        pytest.skip("the stand-in needs a CPU build of PyTorch")
    return failures_of(done)


@pytest.mark.parametrize("check", checks_in(FOLDER))
def test(failures, check):
    if failures[check]:
        pytest.fail(failures[check], pytrace=False)
