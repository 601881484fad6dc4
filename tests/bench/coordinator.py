#!/usr/bin/env python3
"""The load on rank 0 from 1,000 simulated ranks: see simulated_ranks.c.

They are 100 jobs in each of ten MPI ranks. Rank 0 deals with each job on its own, so the messages
are those of 1,000 ranks, but they come over ten connections.
"""

import json
import re

import campaign

RANKS, JOBS = 10, 100
SUITE = {
    "op": "batch_norm_backward",
    "kernels": ["fused"],
    "dtype": "bf16",
    "shape": {"n": 32, "c": 16, "h": 8, "w": 8},
    "rules": ["torch"],
    "cases": 10**10,
}


def main():
    parser = campaign.parser_for(__doc__)
    parser.add_argument("milliseconds", nargs="*", type=float, default=[20, 5], help="for a case")
    parser.add_argument("--seconds", type=float, default=15)
    options = parser.parse_args()
    print("| Time of a case | Cases a second, offered | Journalled | Rank 0's share of a core |")
    print("|---|---|---|---|")
    for milliseconds in options.milliseconds:
        with campaign.scratch_tool(options) as tool:
            tool.path = tool.path.parent.parent / "tests" / "bench_simulated_ranks"
            config = tool.write("load.yaml", json.dumps({"suites": [SUITE]}))
            flags = ["--jobs", JOBS, "--time", f"{options.seconds}s", "--json"]
            env = {"SIMULATED_SECONDS": str(milliseconds / 1000)}
            done = tool.run("sweep", config, "-o", "run.h5", *flags, ranks=RANKS, env=env)
        account = json.loads(done.stdout)
        spent = float(re.search(r"CPU seconds on rank 0: (\S+)", done.stderr)[1])
        print(
            f"| {milliseconds:g} ms | {RANKS * JOBS * 1000 / milliseconds:,.0f} "
            f"| {account['cases'] / account['seconds']:,.0f} | {spent / account['seconds']:.0%} |"
        )


if __name__ == "__main__":
    main()
