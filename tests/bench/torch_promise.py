#!/usr/bin/env python3
"""Whether the lines that recommend prints keep their promise in plain PyTorch.

Run it with a Python that has PyTorch. For each kernel and dtype it shows the worst failure rate of
the usual line and of the fp64 one, over both kinds of reference and both orders of the arguments.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import campaign
import torch

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "analysis"))
import pasted

RATE = 1e-2
DTYPES = ("f32", "bf16", "f16")


def recommendations(options):
    suites = [pasted.suite_for(k, dtype, options.cases) for k in pasted.KERNELS for dtype in DTYPES]
    with tempfile.TemporaryDirectory() as folder:
        config, run = f"{folder}/config.yaml", f"{folder}/run.h5"
        Path(config).write_text(json.dumps({"suites": suites}))
        environment = {**os.environ, "TOLSWEEP_PYTHON": sys.executable}
        sweep = [options.tolsweep, "sweep", config, "-o", run, "--jobs", "1"]
        subprocess.run(sweep, env=environment, capture_output=True, check=True)
        flags = ["--rate", str(RATE), "--power", "0", "--json"]
        done = subprocess.run(
            [options.tolsweep, "recommend", run, *flags], capture_output=True, check=False
        )
    return json.loads(done.stdout)["recommendations"]


def main():
    parser = campaign.parser_for(__doc__)
    parser.add_argument("--cases", type=int, default=3000, help="in each sweep")
    parser.add_argument("--fresh", type=int, default=10_000, help="tests in PyTorch")
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    print(f"PyTorch {torch.__version__}; the promised rate is {RATE}")
    for answer in recommendations(options):
        codes = [answer["usual_code"], answer["code"]]
        counts = pasted.failure_counts(*answer["suite"].split(), codes, options.fresh)
        usual, exact = (max(own.values()) / options.fresh for own in counts)
        print(
            f"{answer['suite']:22} atol={answer['usual_atol']:<8g} rtol={answer['usual_rtol']:<8g} "
            f"fails {usual:.4f}; fp64: atol={answer['atol']:<8g} rtol={answer['rtol']:<8g} "
            f"fails {exact:.4f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
