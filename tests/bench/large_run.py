#!/usr/bin/env python3
"""The time and memory of sweeping ten million results, and of each command that reads them.

A sweep of a tenth as many comes first, to show how both grow. It needs 6 GB of disk.
"""

import json
import os
import subprocess
import time
from pathlib import Path

import campaign

SUITE = {
    "op": "batch_norm_backward",
    "kernels": ["fused"],
    "dtype": ["bf16", "f32"],
    "shape": {"n": "2..8", "c": "1..4"},
    "rules": ["torch"],
}
OUTPUTS = 3
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def measure(tool, *args, label=None):
    start = time.monotonic()
    process = subprocess.Popen(tool.command(*args), cwd=tool.folder, **QUIET)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in (0, 1)
    print(
        f"{label or args[0]:28} {usage.ru_utime + usage.ru_stime:5.1f} s of CPU, "
        f"{time.monotonic() - start:5.1f} s of wall time, {usage.ru_maxrss / 1024:5.0f} MiB",
        flush=True,
    )


def main():
    parser = campaign.parser_for(__doc__)
    parser.add_argument("--results", type=int, default=10_200_000)
    parser.add_argument("--run", type=Path, help="a run to use, instead of sweeping one")
    options = parser.parse_args()
    with campaign.scratch_tool(options) as tool:
        run = options.run.resolve() if options.run else "run.h5"
        config = tool.write("large.yaml", json.dumps({"suites": [SUITE]}))
        for results, output in ((options.results // 10, "tenth.h5"), (options.results, run)):
            if not options.run:
                flags = ["-o", output, "--cases", results // OUTPUTS, "--jobs", 1]
                measure(tool, "sweep", config, *flags, label=f"sweep of {results:,} results")
        measure(tool, "summary", run)
        measure(tool, "recommend", run)
        measure(tool, "audit", run, "--rule", "torch")
        measure(tool, "report", run, "-o", "report.html")
        measure(tool, "export", run, "--format", "csv")
        print(f"The report has {(tool.folder / 'report.html').stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
