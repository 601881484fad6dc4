#!/usr/bin/env python3
"""How often diff flags two seeds of one kernel, and how often it catches 20% more error.

The rise is made by scaling a real run's stored errors. For the paired column, the scaled errors of
another seed are put on the old run's cases: a pair then shares nothing, which is the hardest case.
"""

import campaign
import h5py

SUITES = {
    "layer_norm 2x8": {"op": "layer_norm", "shape": {"rows": 2, "cols": 8}},
    "sum 1x64, one element": {"op": "sum", "shape": {"rows": 1, "cols": 64}},
    "batch_norm_backward 2x1 bf16": {
        "op": "batch_norm_backward",
        "dtype": "bf16",
        "shape": {"n": 2, "c": 1},
    },
    "softmax, mixed shapes and dtypes": {
        "op": "softmax",
        "dtype": ["f32", "f16", "bf16"],
        "shape": {"rows": "1..4", "cols": "2..64"},
    },
}


def compare(tool, old, new):
    """Whether it is a regression, and whether any change of accuracy is reported at all."""
    answer = tool.json("diff", old, new, status=(0, 1))
    outputs = [output for pair in answer["comparisons"] for output in pair["outputs"]]
    return answer["regression"], any(output["change"] != "same" for output in outputs)


def one_pair(tool, suite, seed):
    from forgery import forged, scale_errors

    suites = [{**suite, "kernels": ["fused"], "cases": 1000}]
    old, new = (
        tool.sweep({"seed": seed + i, "suites": suites}, "--jobs", 1, output=f"{i}.h5")
        for i in (0, 1)
    )
    with forged(new, tool.folder / "worse.h5") as run:
        scale_errors(run, 1.2)
    paired = None
    if not isinstance(suite.get("dtype"), list):
        with forged(old, tool.folder / "paired.h5") as run, h5py.File(new) as other:
            for name in ("results/rel_l2", "results/rms_err"):
                run[name][:] = 1.2 * other[name][:]
        paired = compare(tool, old, "paired.h5")[0]
    outcome = *compare(tool, old, new), compare(tool, old, "worse.h5")[0], paired
    old.unlink()
    new.unlink()
    return outcome


def main():
    parser = campaign.parser_for(__doc__)
    parser.add_argument("--pairs", type=int, default=100, help="for each suite")
    options = parser.parse_args()
    print(f"Of {options.pairs} pairs: regressions and any change by chance; +20% unpaired, paired")
    with campaign.scratch_tool(options) as tool:
        for name, suite in SUITES.items():
            outcomes = [one_pair(tool, suite, 2 * i) for i in range(options.pairs)]
            counts = [
                "-" if None in column else sum(column) for column in zip(*outcomes, strict=True)
            ]
            print(f"{name:34}", *(f"{count:>6}" for count in counts), flush=True)


if __name__ == "__main__":
    main()
