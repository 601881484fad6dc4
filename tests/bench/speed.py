#!/usr/bin/env python3
"""Cases per CPU-second of `tolsweep sweep`, beside a PyTorch script that does the same job.

Our time is the whole process tree's, from start to exit: inputs, reference, kernel, verdict,
hashes, the journal and run.h5. The peer's leaves out its imports and a warm-up.

We sweep the peer's own kernels, as `torch:` callables. The time of a sweep of one tiny case, which
is nearly all imports, is left out of ours too. With --fused we sweep our own kernels instead.

With --paths, there is no peer: it shows our rate on each SIMD path that this processor has.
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

from workloads import FP64_FLOPS_WHEN_JUDGED, SIZES, WORKLOADS, config, floor_seconds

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
    return sweep_config(options, config_of(options, name), cases)


def sweep_config(options, chosen, cases):
    """Returns the CPU seconds and the command's own account."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.yaml").write_text(json.dumps(chosen))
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
    while (spent := sweep(options, name, cases)[0]) < options.seconds / 4:
        cases *= 4
    return max(1, round(cases * options.seconds / spent))


def ask_peer(options, peer, *words):
    threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    command = [options.python, peer, *map(str, words)]
    done = subprocess.run(command, env=os.environ | threads, capture_output=True, check=True)
    return json.loads(done.stdout)


def peer_rate(options, name):
    return ask_peer(options, options.peer, name, options.seconds)["cases_per_cpu_s"]


def one_round(options, name, cases, start_up):
    """Returns the cases per CPU-second, and a case's seconds in each phase."""
    spent, account = sweep(options, name, cases)
    seconds = {**account["phase_seconds"], "export": account["export_seconds"]}
    return cases / (spent - start_up), {phase: part / cases for phase, part in seconds.items()}


def median_phases(rounds):
    return {phase: statistics.median(each[phase] for _, each in rounds) for phase in rounds[0][1]}


def measure(options, name, start_up):
    """Returns our rates, the peer's in the same rounds, and a case's seconds in each phase."""
    theirs = [peer_rate(options, name)]
    cases = cases_for(options, name, theirs[0])
    rounds = []
    for turn in range(options.rounds):
        if turn > 0:
            theirs.append(peer_rate(options, name))
        rounds.append(one_round(options, name, cases, start_up))
    return [rate for rate, _ in rounds], theirs, median_phases(rounds)


def show_ratios(ours, theirs):
    """A shared machine's speed drifts, so each round is compared with its own neighbour."""
    ratios = [our / their for our, their in zip(ours, theirs, strict=True)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.1f} to {max(ratios):.1f})"


def machine_rates(options):
    """The best that PyTorch, numpy or tolsweep itself reaches on a large product."""
    rates = ask_peer(options, HERE / "torch_peer.py", "rates")
    side, cases = 768, 10
    shape = dict.fromkeys("mnk", side)
    suite = {"op": "matmul", "kernels": "fused", "dtype": "bf16", "shape": shape}
    for _ in range(5):
        seconds = sweep_config(options, {"suites": [suite]}, cases)[1]["phase_seconds"]
        for dtype, phase in (("f32", "kernel"), ("f64", "reference")):
            rates[dtype] = max(rates[dtype], cases * 2 * side**3 / seconds[phase])
    return rates


def element_costs(name, phases):
    inputs, outputs, _ = SIZES[name]
    return f"{1e9 * phases['inputs'] / inputs:.2f}, {1e9 * phases['measure'] / outputs:.2f}"


def show_distance(name, rate, rates):
    text = f"{1 / rate / floor_seconds(name, rates):,.1f}"
    if factor := FP64_FLOPS_WHEN_JUDGED.get(name):
        text += f"; {1 / rate / floor_seconds(name, rates, factor):.1f} with the verdict's products"
    return text


def show_beside_peer(options):
    start_up = min(sweep(options, "bn_bwd_tiny", 1)[0] for _ in range(2)) if options.torch else 0
    measured, samples = {}, []
    for name in options.workloads:
        print(f"Measuring {name}", file=sys.stderr, flush=True)
        samples.append(machine_rates(options))
        measured[name] = measure(options, name, start_up)
    # Rates from one slow moment would raise every floor.
    rates = {key: max(sample[key] for sample in samples) for key in samples[0]}
    print(
        f"One core does {rates['f32'] / 1e9:.0f} GFlop/s in f32 and {rates['f64'] / 1e9:.0f} in "
        f"fp64, and moves {rates['bytes'] / 1e9:.0f} GB/s.\n\n"
        "| Workload | tolsweep | PyTorch script | Ratio | Times the floor | Where our time goes "
        "| ns an element, to fill and to measure |\n|---|---|---|---|---|---|---|"
    )
    for name, (our_rates, their_rates, phases) in measured.items():
        ours, theirs = statistics.median(our_rates), statistics.median(their_rates)
        total = sum(phases.values())
        shares = ", ".join(f"{phase} {spent / total:.0%}" for phase, spent in phases.items())
        print(
            f"| `{name}` | {ours:,.1f} | {theirs:,.1f} | {show_ratios(our_rates, their_rates)} "
            f"| {show_distance(name, ours, rates)} | {shares} "
            f"| {element_costs(name, phases)} |"
        )


def has_path(options, path):
    os.environ["TOLSWEEP_SIMD"] = path
    return not subprocess.run(
        [options.tolsweep, "list"], capture_output=True, check=False
    ).returncode


def rounds_on_paths(options, name, paths):
    """The paths take turns, since the machine's speed drifts."""
    cases, rounds = {}, {path: [] for path in paths}
    for _ in range(options.rounds):
        for path in paths:
            os.environ["TOLSWEEP_SIMD"] = path
            cases[path] = cases.get(path) or cases_for(options, name, None)
            rounds[path].append(one_round(options, name, cases[path], 0))
    return rounds


def show_paths(options):
    paths = [path for path in ("avx512", "avx2", "portable") if has_path(options, path)]
    rounds = {
        name: rounds_on_paths(options, name, paths) for name in {*options.workloads, "softmax"}
    }
    names = " | ".join(f"`{name}`" for name in options.workloads)
    print(f"| Path | {names} | ns an element, to fill and to measure `softmax` |")
    print("|---" * (len(options.workloads) + 2) + "|")
    for path in paths:
        rates = [
            statistics.median(rate for rate, _ in rounds[name][path]) for name in options.workloads
        ]
        cells = " | ".join(f"{rate:,.1f}" for rate in rates)
        costs = element_costs("softmax", median_phases(rounds["softmax"][path]))
        print(f"| {path} | {cells} | {costs} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--tolsweep", default=HERE / "../../build/bin/tolsweep", type=Path)
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has torch")
    parser.add_argument("--peer", default=HERE / "torch_peer.py", help="or one with its interface")
    parser.add_argument("--seconds", default=3.0, type=float, help="for each side of a round")
    parser.add_argument("--rounds", default=5, type=int, help="the median is shown")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--fused", action="store_true", help="sweep our kernels, not PyTorch's")
    mode.add_argument("--paths", action="store_true", help="compare the SIMD paths")
    options = parser.parse_args()
    options.torch = not (options.fused or options.paths)
    os.environ["TOLSWEEP_PYTHON"] = options.python
    options.tolsweep = options.tolsweep.resolve()
    (show_paths if options.paths else show_beside_peer)(options)


if __name__ == "__main__":
    main()
