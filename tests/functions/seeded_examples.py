"""Prints the verdicts of `tolsweep.check` on each example, as it is and with a defect, as JSON."""

import json
import runpy
import sys
from pathlib import Path

import tolsweep
import torch

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "any-function"

# For each example: its dims, some text of its kernel, and what the defect makes of that text.
DEFECTS = {
    "grouped_product": (
        (20, 4, 24, 10),
        "gates.flatten()[order, None]",
        "gates.flatten()[:, None]",
    ),
    "paged_attention": ((3, 2, 50, 16), ">= lengths[", "> lengths["),
    "gated_scan": ((19, 6), "g.roll(-1, 0)", "g"),
    "linear_cross_entropy": ((20, 12, 30), "dweight += ", "dweight = "),
    "adamw": ((300, 7), "RATE * root / (1 - BETA1**step)", "RATE"),
}


def verdicts(path, dims, dtype):
    example = runpy.run_path(str(path))
    torch.manual_seed(0)
    made = example["make_inputs"](*dims, dtype)
    args, kwargs = ((), made) if isinstance(made, dict) else (made, {})
    functions = example["kernel"], example["reference"]
    judgement = tolsweep.check(*functions, args, kwargs, raise_exception=False)
    return {name: output.verdict for name, output in judgement.outputs.items()}


def main():
    answer = {}
    for name, (dims, right, wrong) in DEFECTS.items():
        original, seeded = EXAMPLES / f"{name}.py", Path(f"{name}.py")
        source = original.read_text()
        assert source.count(right) == 1, f"{name} must have {right!r} once"
        seeded.write_text(source.replace(right, wrong))
        answer[name] = [
            {"original": verdicts(original, dims, dtype), "seeded": verdicts(seeded, dims, dtype)}
            for dtype in (torch.bfloat16, torch.float32)
        ]
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
