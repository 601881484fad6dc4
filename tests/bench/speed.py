#!/usr/bin/env python3
"""Cases per CPU-second of `tolsweep sweep`, beside a PyTorch script that does the same job.

Our time is the whole process tree's, from start to exit: inputs, reference, kernel, verdict,
hashes, the journal and run.h5. The peer's leaves out its imports and a warm-up.

With --torch we sweep the peer's own kernels as `torch:` callables, in place of `fused`. The time
of a sweep of one tiny case, which is nearly all imports, is then left out of ours too.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from workloads import SIZES, WORKLOADS, config, floor_seconds

HERE = Path(__file__).resolve().parent


def children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def config_of(options, name):
    chosen = config(name)
    for suite in chosen["suites"] if options.torch else []:
        suite["kernels"] = [f"torch:{HERE / 'torch_kernels.py'}:{suite['op']}"]
    return chosen


def sweep(options, name, cases):
    """Returns the CPU seconds and the command's own account."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.yaml").write_text(json.dumps(config_of(options, name)))
        command = [
            options.tolsweep,
            "sweep",
            "config.yaml",
            "-o",
            "run.h5",
            "--jobs",
            "1",
            "--json",
        ]
        before = children_cpu_seconds()
        done = subprocess.run(
            [*command, "--cases", str(cases)], cwd=folder, capture_output=True, check=True
        )
        return children_cpu_seconds() - before, json.loads(done.stdout)


def cases_for(options, name, peer):
    if options.torch:  # trial sweeps would be mostly imports
        return round(2 * peer * options.seconds) + 1
    cases = 1
    while (spent := sweep(options, name, cases)[0]) < options.seconds / 10:
        cases *= 6
    return max(1, round(cases * options.seconds / spent))


def ask_peer(options, peer, *words):
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    command = [options.python, peer, *map(str, words)]
    done = subprocess.run(command, env=os.environ | threads, capture_output=True, check=True)
    return json.loads(done.stdout)


def peer_rate(options, name):
    return ask_peer(options, options.peer, name, options.seconds)["cases_per_cpu_s"]


def measure(options, name, start_up):
    theirs = [peer_rate(options, name)]
    cases = cases_for(options, name, theirs[0])
    ours = []
    for turn in range(options.rounds):
        if turn > 0:
            theirs.append(peer_rate(options, name))
        spent, account = sweep(options, name, cases)
        ours.append(cases / (spent - start_up))
    seconds = {**account["phase_seconds"], "export": account["export_seconds"]}
    phases = {phase: spent / cases for phase, spent in seconds.items()}
    return statistics.median(ours), statistics.median(theirs), phases


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--tolsweep", default=HERE / "../../build/bin/tolsweep", type=Path)
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has torch")
    parser.add_argument("--peer", default=HERE / "torch_peer.py", help="or one with its interface")
    parser.add_argument("--seconds", default=3.0, type=float, help="for each side of a round")
    parser.add_argument("--rounds", default=3, type=int, help="the median is shown")
    parser.add_argument("--torch", action="store_true", help="sweep PyTorch's kernels too")
    options = parser.parse_args()
    os.environ["TOLSWEEP_PYTHON"] = options.python
    options.tolsweep = options.tolsweep.resolve()
    start_up = min(sweep(options, "bn_bwd_tiny", 1)[0] for _ in range(2)) if options.torch else 0
    rates = ask_peer(options, HERE / "torch_peer.py", "rates")
    print(
        f"One core does {rates['f32'] / 1e9:.0f} GFlop/s in f32 and {rates['f64'] / 1e9:.0f} in "
        f"fp64, and moves {rates['bytes'] / 1e9:.0f} GB/s.\n\n"
        "| Workload | tolsweep | PyTorch script | Ratio | Times the floor | Where our time goes "
        "| ns an element, to fill and to measure |\n|---|---|---|---|---|---|---|"
    )
    for name in options.workloads:
        ours, theirs, phases = measure(options, name, start_up)
        total = sum(phases.values())
        shares = ", ".join(f"{phase} {spent / total:.0%}" for phase, spent in phases.items())
        inputs, outputs, _ = SIZES[name]
        print(
            f"| `{name}` | {ours:,.1f} | {theirs:,.1f} | {ours / theirs:.1f} "
            f"| {1 / ours / floor_seconds(name, rates):,.1f} | {shares} "
            f"| {1e9 * phases['inputs'] / inputs:.2f}, {1e9 * phases['measure'] / outputs:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
