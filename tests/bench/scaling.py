#!/usr/bin/env python3
"""What a second core gives, how long a small sweep takes, and peak memory beside the peer's.

Run it on an idle machine with at least two cores. A sweep's time ends at its last journal write.
Two unrelated sweeps, one on each core, show the most that the machine's second core can give.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import campaign
from runs import descendants, read_process
from workloads import config

HERE = Path(__file__).resolve().parent
CORES = sorted(os.sched_getaffinity(0))[:2]
# The ranks, the jobs, and the cores of each run.
WAYS = {
    "one core": (None, 1, [CORES[:1]]),
    "two jobs": (None, 2, [CORES]),
    "two ranks": (2, 1, [CORES]),
    "two unrelated runs": (None, 1, [CORES[:1], CORES[1:]]),
}


def run_pinned(tool, way, *args):
    """Returns the cases a second of all its runs, and the first one's time to export."""
    ranks, jobs, core_sets = WAYS[way]

    def run_on(cores):
        output = tool.folder / f"{cores[0]}-{time.time_ns()}.h5"
        command = tool.command(*args, "-o", output, "--jobs", jobs, "--json", ranks=ranks)
        if ranks:
            command[1:1] = ["--bind-to", "core"]
        pinned = ["taskset", "-c", ",".join(map(str, cores)), *command]
        done = subprocess.run(pinned, cwd=tool.folder, capture_output=True, check=True)
        if output.is_file():
            output.unlink()
        return json.loads(done.stdout)

    with ThreadPoolExecutor() as threads:
        accounts = list(threads.map(run_on, core_sets))
    rate = sum(account["cases"] / account["seconds"] for account in accounts)
    return rate, accounts[0].get("export_seconds", 0)


def show_scaling(tool, options, label, chosen, command, *flags):
    args = (command, tool.write("scaling.yaml", json.dumps(chosen)), *flags)
    rounds = [{way: run_pinned(tool, way, *args) for way in WAYS} for _ in range(options.rounds)]
    gains = [
        f"{way} {statistics.median(r[way][0] / r['one core'][0] for r in rounds):.2f} times"
        for way in list(WAYS)[1:]
    ]
    print(f"{label}: {', '.join(gains)}; export {rounds[0]['one core'][1]:.2f} s", flush=True)


def show_all_scaling(tool, options):
    for name, cases in (("bn_bwd_tiny", 800_000), ("bn_bwd_large", 200)):
        show_scaling(tool, options, f"{cases:,} of {name}", config(name), "sweep", "--cases", cases)
    huge = config("bn_bwd_large")
    huge["suites"][0]["shape"] = {**huge["suites"][0]["shape"], "n": 80}
    show_scaling(tool, options, "One case, eight times as large", huge, "sweep", "--cases", 1)
    search = {"suites": {"op": "layer_norm", "kernels": "fused"}}
    show_scaling(tool, options, "Fuzzing layer_norm", search, "fuzz", "--time", "3s")


def peak_mib(tool, command):
    """Of the whole process tree, with shared pages counted once."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, cwd=tool.folder, **quiet)
    peak = 0
    while process.poll() is None:
        family = [process.pid, *descendants(process.pid)]
        lines = "".join(read_process(pid, "smaps_rollup") for pid in family).splitlines()
        peak = max(peak, sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")))
        time.sleep(0.02)
    assert process.returncode == 0
    return peak / 1024


def sweep_peak(tool, chosen, cases):
    path = tool.write("memory.yaml", json.dumps(chosen))
    output = f"{time.time_ns()}.h5"
    return peak_mib(tool, tool.command("sweep", path, "-o", output, "--cases", cases, "-j", 1))


def attention(length):
    shape = dict.fromkeys(("batch", "kv_heads", "group"), 1) | {"head_dim": 64}
    shape |= {"q_len": length, "kv_len": length}
    return {"suites": {"op": "sdpa_backward", "kernels": "fused", "dtype": "bf16", "shape": shape}}


def small_sweep_seconds(tool):
    path = tool.write("small.yaml", json.dumps(config("bn_bwd_tiny")))
    start = time.monotonic()
    tool.run("sweep", path, "-o", f"{time.time_ns()}.h5", "--cases", 10)
    return time.monotonic() - start


def main():
    parser = campaign.parser_for(__doc__)
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has torch")
    parser.add_argument("--peer", default=HERE / "torch_peer.py")
    parser.add_argument("--rounds", default=7, type=int, help="the median is shown")
    options = parser.parse_args()
    with campaign.scratch_tool(options) as tool:
        show_all_scaling(tool, options)
        seconds = statistics.median(small_sweep_seconds(tool) for _ in range(11))
        print(f"Ten small cases, from start to exit: {1000 * seconds:.0f} ms")
        ours = sweep_peak(tool, config("bn_bwd_large"), 10)
        theirs = peak_mib(tool, [options.python, options.peer, "bn_bwd_large", "1"])
        print(f"Peak memory on bn_bwd_large: {ours:.0f} MiB, and {theirs:.0f} MiB for the peer")
        for length in (2048, 8192):
            print(f"sdpa_backward at {length}: {sweep_peak(tool, attention(length), 1):.0f} MiB")


if __name__ == "__main__":
    main()
