#!/usr/bin/env python3
"""The time and memory of each reading command on a run of ten million results (2 GB of disk)."""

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


def measure(tool, *args):
    start = time.monotonic()
    process = subprocess.Popen(tool.command(*args), cwd=tool.folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in (0, 1)
    print(
        f"{args[0]:10} {usage.ru_utime + usage.ru_stime:5.1f} s of CPU, "
        f"{time.monotonic() - start:5.1f} s of wall time, {usage.ru_maxrss / 1024:5.0f} MiB",
        flush=True,
    )


def main():
    parser = campaign.parser_for(__doc__)
    parser.add_argument("--results", type=int, default=10_200_000)
    parser.add_argument("--run", type=Path, help="a run to use, instead of sweeping one")
    options = parser.parse_args()
    with campaign.scratch_tool(options) as tool:
        config = {"suites": [{**SUITE, "cases": options.results // OUTPUTS}]}
        run = options.run.resolve() if options.run else tool.sweep(config)
        measure(tool, "summary", run)
        measure(tool, "recommend", run)
        measure(tool, "audit", run, "--rule", "torch")
        measure(tool, "report", run, "-o", "report.html")
        print(f"The report has {(tool.folder / 'report.html').stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
