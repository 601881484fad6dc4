#!/usr/bin/env python3
"""Sweeps PyTorch and oneDNN on every op that they have, and counts the cases that are `bug`."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "kernels" / "providers"))

from outcomes import rows  # noqa: E402
from spaces import SPACES, suite  # noqa: E402


def has_op(options, kernel, op, folder):
    config = {"suites": [{"op": op, "kernels": [kernel], "cases": 1}]}
    return kernel != "onednn" or sweep(options, config, folder, check=False) is not None


def sweep(options, config, folder, check=True):
    Path(folder, "config.yaml").write_text(json.dumps(config))
    run = Path(folder, "run.h5")
    run.unlink(missing_ok=True)
    command = [options.tolsweep.resolve(), "sweep", "config.yaml", "-o", run, "--jobs=1"]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=check)
    return rows(run) if done.returncode == 0 else None


def cell(results):
    """Cases with a finding, of those that the kernel took."""
    taken = {row.case.index for row in results if row.verdict != "unsupported"}
    found = {row.case.index for row in results if row.verdict in ("bug", "crash", "error")}
    return f"{len(found)} of {len(taken)}" if taken else "-"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=["torch", "torch+decomp", "onednn"])
    parser.add_argument("--tolsweep", default=HERE / "../../build/bin/tolsweep", type=Path)
    parser.add_argument("--cases", default=1000, type=int, help="of each op, in both dtypes")
    options = parser.parse_args()
    columns = {}
    with tempfile.TemporaryDirectory() as folder:
        for kernel in options.kernels:
            common = {"kernels": [kernel], "dtype": ["f32", "bf16"], "cases": options.cases}
            suites = [suite(op, **common) for op in SPACES if has_op(options, kernel, op, folder)]
            results = sweep(options, {"suites": suites}, folder)
            for dtype in common["dtype"]:
                columns[f"`{kernel}` {dtype}"] = [r for r in results if r.case.dtype == dtype]
    print("| Op |", " | ".join(columns), "|\n|---|" + "---|" * len(columns))
    for op in SPACES:
        cells = [cell([r for r in results if r.case.suite == op]) for results in columns.values()]
        print(f"| `{op}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
