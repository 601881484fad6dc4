"""Runs checks.py, whose tests need PyTorch in their own process."""

import os
import subprocess
from pathlib import Path

from providers.outcomes import python_with


def test_every_check(tool):
    env = python_with("torch", "pytest")
    package = {"PYTHONPATH": str(tool.build / "lib/tolsweep/python"), "OMP_NUM_THREADS": "1"}
    words = ["-m", "pytest", "-q", "--noconftest", "-p", "no:cacheprovider", "--tb=short"]
    done = subprocess.run(
        [env["TOLSWEEP_PYTHON"], *words, Path(__file__).with_name("checks.py")],
        cwd=tool.folder,
        env={**os.environ, **env, **package},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
