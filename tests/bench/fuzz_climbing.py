#!/usr/bin/env python3
"""Evaluations to the first broken rule, with climbing on and off, on five margins.

The five were written down before any was run. A search that reaches the limit counts as the limit,
which can only understate the gain when it is the search without climbing.
"""

import json
import statistics

from campaign import parser_for, scratch_tool


def uniform(reach):
    return {"dist": "uniform", "low": -reach, "high": reach}


MARGINS = {
    "two-sample batch norm, decomp 1e-5": {
        "op": "batch_norm_backward",
        "kernels": ["unfused"],
        "against": "fused",
        "dtype": "bf16",
        "shape": {"n": 2, "c": 1},
        "options": {"eps": 1e-5, "training": True, "saved": "given"},
        "inputs": {"x": uniform(9), "weight": uniform(9), "dy": uniform(4)},
        "rules": [{"rule": "decomp", "atol": 1e-5}],
    },
    "layer norm f32, allclose 2e-5": {
        "op": "layer_norm",
        "shape": {"rows": "1..4", "cols": "4..16"},
        "options": {"eps": 1e-5},
        "inputs": uniform(9),
        "rules": [{"rule": "allclose", "atol": 2e-5, "rtol": 1.3e-6}],
    },
    "matmul f32, allclose 2e-5": {
        "op": "matmul",
        "shape": {"m": "1..4", "n": "1..4", "k": "4..16"},
        "inputs": uniform(9),
        "rules": [{"rule": "allclose", "atol": 2e-5, "rtol": 1.3e-6}],
    },
    "softmax f32, either 1e-9 or 1e-6": {
        "op": "softmax",
        "shape": {"rows": "1..4", "cols": "2..32"},
        "inputs": {"dist": "normal", "std": 3},
        "rules": [{"rule": "either", "atol": 1e-9, "rtol": 1e-6}],
    },
    "attention bf16, allclose 3e-3": {
        "op": "sdpa",
        "dtype": "bf16",
        "shape": {"batch": 1, "kv_heads": 1, "group": 1, "q_len": "1..8", "kv_len": "2..8"}
        | {"head_dim": 8},
        "options": {"causal": False, "scale": 0.35},
        "inputs": {"q": "normal", "k": "normal", "v": "normal", "mask": "none"},
        "rules": [{"rule": "allclose", "atol": 3e-3, "rtol": 8e-3}],
    },
}


def first_hit(tool, name, seed, flags, limit):
    suite = {"kernels": ["fused"], "dtype": "f32", "layout": "contiguous", **MARGINS[name]}
    config = tool.write("margin.yaml", json.dumps({"suites": [suite]}))
    folder = f"{list(MARGINS).index(name)}-{seed}-{len(flags)}"
    flags = [*flags, "--seed", seed, "--cases", limit, "--first", "-j", 1]
    found = tool.json("fuzz", config, "-o", folder, *flags, status=(0, 1))["findings"]
    return min((finding["found_after"] for finding in found), default=limit)


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--limit", type=int, default=50_000)
    options = parser.parse_args()
    ratios = []
    with scratch_tool(options) as tool:
        for name in MARGINS:
            on, off = (
                [first_hit(tool, name, s, flags, options.limit) for s in range(options.seeds)]
                for flags in ([], ["--no-climbing"])
            )
            ratios.append(statistics.median(off) / statistics.median(on))
            print(
                f"{name:36} on {statistics.median(on):7.0f} ({on.count(options.limit)} missed)"
                f"  off {statistics.median(off):7.0f} ({off.count(options.limit)} missed)"
                f"  ratio {ratios[-1]:.2f}",
                flush=True,
            )
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
