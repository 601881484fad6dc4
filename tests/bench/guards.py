"""CPU time for each case of a Python kernel's sweep, with its allocations guarded and not.

usage: guards.py PATH_OF_TOLSWEEP
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
KERNELS = (
    ("rms_norm", f"torch:{EXAMPLES}/torch/rms_norm.py:forward", "bf16"),
    ("layer_norm", f"numpy:{EXAMPLES}/numpy/layer_norm.py:forward", "f32"),
)
SIZES = ((4, 64, 60000), (256, 1024, 1000))  # rows, cols and cases
REPEATS = 3


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def sweep_seconds(suite, guarded):
    env = {**os.environ, "TOLSWEEP_GUARD_ALLOCATIONS": str(int(guarded))}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "c.yaml").write_text(json.dumps({"suites": [suite]}))
        command = [os.path.abspath(sys.argv[1]), "sweep", "c.yaml", "-o", "run.h5", "--jobs", "1"]
        before = children_seconds()
        subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
        return children_seconds() - before


def least_seconds(suite):
    """Unguarded and guarded, taken in turns so that both meet the same load."""
    pairs = [[sweep_seconds(suite, guarded) for guarded in (False, True)] for _ in range(REPEATS)]
    return [min(column) for column in zip(*pairs, strict=True)]


def main():
    for op, kernel, dtype in KERNELS:
        suite = {"op": op, "kernels": [kernel], "dtype": dtype}
        start = min(least_seconds({**suite, "cases": 1}))
        for rows, cols, cases in SIZES:
            totals = least_seconds({**suite, "shape": {"rows": rows, "cols": cols}, "cases": cases})
            plain, guarded = ((total - start) / cases * 1e6 for total in totals)
            print(f"{op} {rows} x {cols}: {plain:.0f} us unguarded, {guarded:.0f} us guarded")


if __name__ == "__main__":
    main()
