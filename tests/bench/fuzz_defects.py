#!/usr/bin/env python3
"""Fuzzes every pair of planted defect and op from a config that names only the two.

For each it reports the median CPU time to find and shrink the defect, the cases to the first hit,
and the shrunk size beside the size that the trigger needs. With --cases it searches on past the
first hit, and counts the findings: one defect should be one finding.
"""

import json
import re
import resource
import statistics

from campaign import parser_for, scratch_tool

TILE = 16

# The elements of the largest input in the smallest case that shows each defect. A pair is the least
# with a variance, an order or a stride, and any defect that is not listed needs no more.
TRIGGERS = {
    "narrow-accumulator": 3,  # two terms round once, as the output does
    "narrow-group-sum": 16,  # W allows each head's rounding, which hides a narrow sum over fewer
    "dropped-tail": TILE + 1,
    "missed-rescale": TILE + 1,
    "empty-tile-nan": TILE + 1,
    "index-wrap": 2**16 + 1,
    "wrong-scale-block": 17,  # two of the shortest blocks
    "wrong-scale-row": TILE + 1,
}


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fuzz(tool, op, kernel, seed, flags):
    config = tool.write("pair.yaml", json.dumps({"suites": [{"op": op, "kernels": [kernel]}]}))
    before = cpu_seconds()
    folder = f"{op}-{abs(hash(kernel))}-{seed}"
    found = tool.json("fuzz", config, "-o", folder, "--seed", seed, "-j", 1, *flags, status=(0, 1))
    return cpu_seconds() - before, [f for f in found["findings"] if f["verdict"] == "bug"]


def measure(tool, op, kernel, options):
    """The median CPU seconds, cases to the first hit, shrunk elements and findings."""
    flags = ["--cases", options.cases] if options.cases else ["--cases", options.limit, "--first"]
    flags += ["--no-climbing"] if options.no_climbing else []
    rows = []
    for seed in range(1, options.seeds + 1):
        seconds, found = fuzz(tool, op, kernel, seed, flags)
        first = min((f["found_after"] for f in found), default=float("inf"))
        size = min((f["elements"] for f in found), default=float("inf"))
        rows.append((seconds, first, size, len(found)))
        for finding in found if options.verbose else []:
            print(f"    {finding['outputs']} {finding['reason']} {finding['needs']}")
            print(f"      {finding['case']}")
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def add_flags(parser):
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--limit", type=int, default=100_000, help="cases before giving up")
    parser.add_argument("--cases", type=int, help="search this far, and count the findings")
    parser.add_argument("--only", default="", help='a pattern for "DEFECT OP"')
    parser.add_argument("--no-climbing", action="store_true")
    parser.add_argument("--verbose", action="store_true")


def report(tool, pairs, options):
    """`pairs` holds a name, an op, a kernel and the size that its trigger needs."""
    rows = []
    print(f"{'defect':22} {'op':21} {'CPU s':>6} {'cases':>7} {'size':>7} {'needs':>6} findings")
    for name, op, kernel, needs in pairs:
        if not re.search(options.only, f"{name} {op}"):
            continue
        seconds, first, size, count = measure(tool, op, kernel, options)
        note = " NOT FOUND" if count == 0 else " TOO LARGE" if size > 2 * needs else ""
        line = f"{name:22} {op:21} {seconds:6.2f} {first:7.0f} {size:7.0f} {needs:6} {count:3.0f}"
        print(line + note, flush=True)
        rows.append((seconds, first, size <= 2 * needs, count))
    seconds, first, small, count = zip(*rows, strict=True)
    print(f"{sum(c > 0 for c in count)} of {len(rows)} found, {sum(small)} within twice the size")
    print(f"CPU seconds: median {statistics.median(seconds):.2f}, most {max(seconds):.2f}")
    print(f"cases to the first hit: median {statistics.median(first):.0f}, most {max(first):.0f}")
    print("pairs by findings:", {c: count.count(c) for c in sorted(set(count))})


def main():
    parser = parser_for(__doc__)
    add_flags(parser)
    options = parser.parse_args()
    with scratch_tool(options) as tool:
        pairs = []
        for op in tool.ops_with_kernels():
            for kernel in op["kernels"]:
                family, _, name = kernel["name"].partition(":")
                if family == "planted":
                    pairs.append((name, op["name"], kernel["name"], TRIGGERS.get(name, 2)))
        report(tool, sorted(pairs), options)


if __name__ == "__main__":
    main()
