#!/usr/bin/env python3
"""What a second core gives, how long a small sweep takes, and peak memory beside the peer's.

Run it on an idle machine with at least two cores. A sweep's time ends at its last journal write.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import campaign
from runs import descendants, read_process
from workloads import config

HERE = Path(__file__).resolve().parent
CORES = sorted(os.sched_getaffinity(0))[:2]
WAYS = {"one core": (None, 1), "two jobs": (None, 2), "two ranks": (2, 1)}


def run_pinned(tool, way, *args):
    ranks, jobs = WAYS[way]
    command = tool.command(*args, "--jobs", jobs, "--json", ranks=ranks)
    if ranks:
        command[1:1] = ["--bind-to", "core"]
    cores = CORES[:1] if way == "one core" else CORES
    pinned = ["taskset", "-c", ",".join(map(str, cores)), *command]
    return json.loads(
        subprocess.run(pinned, cwd=tool.folder, capture_output=True, check=True).stdout
    )


def sweep_rate(tool, way, name, cases):
    path = tool.write("speed.yaml", json.dumps(config(name)))
    account = run_pinned(tool, way, "sweep", path, "-o", "run.h5", "--cases", cases)
    (tool.folder / "run.h5").unlink()
    return cases / account["seconds"], account["export_seconds"]


def fuzz_rate(tool, way):
    path = tool.write("fuzz.yaml", "suites: {op: layer_norm, kernels: fused}")
    account = run_pinned(tool, way, "fuzz", path, "-o", f"{time.time_ns()}", "--time", "5s")
    return account["cases"] / account["seconds"], 0


def show_scaling(label, rate_of):
    rounds = [{way: rate_of(way) for way in WAYS} for _ in range(3)]
    gains = [
        f"{way} {statistics.median(r[way][0] / r['one core'][0] for r in rounds):.2f} times"
        for way in list(WAYS)[1:]
    ]
    print(f"{label}: {', '.join(gains)}; export {rounds[0]['one core'][1]:.2f} s", flush=True)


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
    options = parser.parse_args()
    with campaign.scratch_tool(options) as tool:
        for name, cases in (("bn_bwd_tiny", 800_000), ("bn_bwd_large", 100), ("bn_bwd_large", 1)):
            label = f"{cases:,} of {name}"
            show_scaling(label, lambda way, n=name, c=cases: sweep_rate(tool, way, n, c))
        show_scaling("fuzzing layer_norm", lambda way: fuzz_rate(tool, way))
        seconds = statistics.median(small_sweep_seconds(tool) for _ in range(11))
        print(f"Ten small cases, from start to exit: {1000 * seconds:.0f} ms")
        ours = sweep_peak(tool, config("bn_bwd_large"), 10)
        theirs = peak_mib(tool, [options.python, options.peer, "bn_bwd_large", "1"])
        print(f"Peak memory on bn_bwd_large: {ours:.0f} MiB, and {theirs:.0f} MiB for the peer")
        for length in (2048, 8192):
            print(f"sdpa_backward at {length}: {sweep_peak(tool, attention(length), 1):.0f} MiB")


if __name__ == "__main__":
    main()
