#!/usr/bin/env python3
"""Whether a tolerance recommended for `torch` keeps its promise in plain PyTorch.

Run it with a Python that has PyTorch. The test pastes recommend's own line, and draws its shapes
and inputs from PyTorch's generator.
"""

import json
import os
import subprocess
import sys
import tempfile

import campaign
import torch
from torch.nn import functional

RATE = 1e-2


def length(low, high):
    return int(torch.randint(low, high + 1, ()))


def softmax_case():
    return lambda x: torch.softmax(x, -1), [(length(1, 4), length(2, 200))]


def layer_norm_case():
    cols = length(2, 200)
    shapes = [(length(1, 4), cols), (cols,), (cols,)]
    return lambda x, weight, bias: functional.layer_norm(x, (cols,), weight, bias), shapes


def matmul_case():
    k = length(1, 200)
    return torch.matmul, [(length(1, 8), k), (k, length(1, 8))]


ROWS = {"rows": "1..4", "cols": "2..200"}
OPS = {
    "softmax": (softmax_case, "y", ROWS),
    "layer_norm": (layer_norm_case, "y", ROWS),
    "matmul": (matmul_case, "d", {"m": "1..8", "n": "1..8", "k": "1..200"}),
}
DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
SETTINGS = [("f32", "reference"), ("bf16", "rounded"), ("f16", "rounded")]


def recommendations(options):
    suites = [
        {"name": f"{op} {dtype}", "op": op, "kernels": ["torch"], "shape": shape}
        | {"dtype": dtype, "against": against, "cases": options.cases}
        for op, (_, _, shape) in OPS.items()
        for dtype, against in SETTINGS
    ]
    with tempfile.TemporaryDirectory() as folder:
        config, run = f"{folder}/config.yaml", f"{folder}/run.h5"
        with open(config, "w") as file:
            json.dump({"suites": suites}, file)
        environment = {**os.environ, "TOLSWEEP_PYTHON": sys.executable}
        sweep = [options.tolsweep, "sweep", config, "-o", run, "--jobs", "1"]
        subprocess.run(sweep, env=environment, capture_output=True, check=True)
        flags = ["--rate", str(RATE), "--by", "output", "--power", "0", "--json"]
        done = subprocess.run(
            [options.tolsweep, "recommend", run, *flags], capture_output=True, check=False
        )
    answers = json.loads(done.stdout)["recommendations"]
    return [answer for answer in answers if answer["output"] == OPS[answer["op"]][1]]


def fails(answer, line):
    function, shapes = OPS[answer["op"]][0]()
    inputs = [torch.randn(shape).to(DTYPES[answer["dtype"]]) for shape in shapes]
    actual = function(*inputs)
    expected = function(*(tensor.double() for tensor in inputs))
    if answer["against"] == "reference":
        actual = actual.double()
    try:
        exec(line, {"torch": torch, "actual": actual, "expected": expected.to(actual.dtype)})
    except AssertionError:
        return True
    return False


def main():
    parser = campaign.parser_for(__doc__)
    parser.add_argument("--cases", type=int, default=3000, help="in each sweep")
    parser.add_argument("--fresh", type=int, default=10_000, help="tests in PyTorch")
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    print(f"PyTorch {torch.__version__}; the promised rate is {RATE}")
    for answer in recommendations(options):
        line = compile(answer["code"], "snippet", "exec")
        rate = sum(fails(answer, line) for _ in range(options.fresh)) / options.fresh
        tolerance = f"atol={answer['atol']:g} rtol={answer['rtol']:g}"
        print(f"{answer['suite']:16} {tolerance:28} fails {rate:.4f}", flush=True)


if __name__ == "__main__":
    main()
