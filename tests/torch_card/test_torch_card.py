"""Our Python code's CUDA branches. The checks are in checks_*.py, and share one process."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from providers.outcomes import python_with

FOLDER = Path(__file__).parent
CHECKS = [
    f"{path.stem}.{name}"
    for path in sorted(FOLDER.glob("checks_*.py"))
    for name in re.findall(r"^def (check_\w+)", path.read_text(), re.MULTILINE)
]


@pytest.fixture(scope="module")
def failures(shared_tool):
    env = {**os.environ, **python_with("torch", "numpy"), "OMP_NUM_THREADS": "1"}
    env["PYTHONPATH"] = str(shared_tool.build / "lib" / "tolsweep" / "python")
    command = [env["TOLSWEEP_PYTHON"], FOLDER / "run_checks.py", *CHECKS]
    done = subprocess.run(
        command, cwd=shared_tool.folder, env=env, capture_output=True, text=True, check=False
    )
    if "is a CUDA build" in done.stderr:
        pytest.skip("the stand-in needs a CPU build of PyTorch")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("check", CHECKS)
def test(failures, check):
    if failures[check]:
        pytest.fail(failures[check], pytrace=False)
