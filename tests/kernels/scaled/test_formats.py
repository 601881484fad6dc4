"""The 8- and 4-bit formats against ml_dtypes, on every code and every tie."""

import os
import subprocess
from pathlib import Path

from providers.outcomes import python_with

HERE = Path(__file__).resolve().parent


def test_every_code_and_tie_is_as_in_ml_dtypes(tool):
    python = python_with("ml_dtypes")["TOLSWEEP_PYTHON"]
    library = tool.folder / "codes.so"
    flags = ["-shared", "-fPIC", "-O2", f"-I{tool.root}"]
    subprocess.run(
        [os.environ.get("CC", "cc"), *flags, HERE / "codes.c", "-o", library], check=True
    )
    command = [python, "-B", HERE / "against_ml_dtypes.py", library]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout.split() == ["e2m1", "e8m0", "e4m3", "e5m2"], done.stderr
