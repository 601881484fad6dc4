#!/usr/bin/env python3
"""A sweep with `make_inputs`, beside a script that only compares with the fp64 reference.

The script takes the sweep's shapes. It makes inputs with the same function, runs the same kernel
and the reference in fp64, both forward and backward, and calls torch.allclose on each result.

Time is the CPU time of all processes, less that of a run of a few cases, which is start-up.
Memory is the sum of the processes' peaks. That overstates a sweep's, since the peaks need not
coincide, and pages that processes share count in each.

Run it in an interpreter that has PyTorch, with PREFIX/bin on the PATH.
"""

import argparse
import csv
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F

DTYPES = {"bf16": torch.bfloat16, "f32": torch.float32}
FEW = 3  # cases, in the run that measures start-up
POLL_SECONDS = 0.05


def normals(dtype, *shapes):
    return [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]


def swiglu(gate, up):
    return F.silu(gate) * up


def swiglu_kernel(gate, up):
    return swiglu(gate.float(), up.float()).to(gate.dtype)


def swiglu_inputs(rows, cols, dtype):
    return normals(dtype, (rows, cols), (rows, cols))


def rms_norm(x, weight):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * weight


def rms_norm_kernel(x, weight):
    return F.rms_norm(x.float(), weight.shape, weight.float(), 1e-6).to(x.dtype)


def rms_norm_inputs(rows, cols, dtype):
    return normals(dtype, (rows, cols), (cols,))


def attention(q, k, v):
    return (q @ k.mT / q.shape[-1] ** 0.5).softmax(-1) @ v


def attention_kernel(q, k, v):
    return F.scaled_dot_product_attention(q.float(), k.float(), v.float()).to(q.dtype)


def attention_inputs(rows, cols, dtype):
    return normals(dtype, (1, 4, rows, 64), (1, 4, cols, 64), (1, 4, cols, 64))


# For each op: the shapes that are timed, and one large shape for memory.
SHAPES = {
    "swiglu": ({"rows": "32..128", "cols": "1024..4096"}, {"rows": 1024, "cols": 4096}),
    "rms_norm": ({"rows": "32..128", "cols": "1024..4096"}, {"rows": 1024, "cols": 4096}),
    "attention": ({"rows": "64..256", "cols": "64..256"}, {"rows": 1024, "cols": 1024}),
}


def results_of(function, inputs, upstream):
    out = function(*inputs)
    return [out.detach(), *torch.autograd.grad(out, inputs, upstream.to(out.dtype))]


def plain_script(op, dtype, shapes):
    kernel, reference, make_inputs = (globals()[op + end] for end in ("_kernel", "", "_inputs"))
    for seed, (rows, cols) in enumerate(shapes):
        torch.manual_seed(seed)
        inputs = make_inputs(rows, cols, DTYPES[dtype])
        upstream = torch.randn_like(inputs[0])  # each op's output has its first input's shape
        actual = results_of(kernel, inputs, upstream)
        exact = results_of(
            reference, [x.detach().double().requires_grad_() for x in inputs], upstream
        )
        for position, result in enumerate(actual):
            assert torch.allclose(result.double(), exact[position], rtol=0.01, atol=0.01)


class Cost(NamedTuple):
    seconds: float
    mib: float


def peak_kib(pid):
    """Of a process and its living descendants."""
    total = 0
    with suppress(OSError):
        status = Path(f"/proc/{pid}/status").read_text()
        total += sum(map(int, re.findall(r"VmHWM:\s*(\d+)", status)))
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(map(peak_kib, children.read_text().split()))
    return total


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost_of(*command):
    env = {**os.environ, "OMP_NUM_THREADS": "1", "TOLSWEEP_PYTHON": sys.executable}
    before, peak = children_seconds(), 0
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        while process.poll() is None:
            peak = max(peak, peak_kib(process.pid))
            time.sleep(POLL_SECONDS)
        log.seek(0)
        if process.returncode:
            sys.exit(f"{command[0]} failed:\n{log.read()}")
    return Cost(children_seconds() - before, peak / 1024)


def costs_of_both(op, dtype, shape, cases):
    """The sweep's cost, and the script's on the same shapes."""
    stem = f"torch:{Path(__file__).resolve()}:{op}"
    suite = {"name": f"traced_{op}", "reference": stem, "kernels": [f"{stem}_kernel"]}
    suite |= {"make_inputs": f"{stem}_inputs", "shape": shape, "dtype": dtype, "cases": cases}
    with tempfile.TemporaryDirectory() as folder:
        config, run, table = (Path(folder, name) for name in ("sweep.yaml", "run.h5", "run.csv"))
        config.write_text(json.dumps({"suites": [suite]}))
        sweep = cost_of("tolsweep", "sweep", config, "-o", run, "--jobs", "1")
        cost_of("tolsweep", "export", run, "-o", table)
        rows = list(csv.DictReader(table.read_text().splitlines()))
    assert {row["verdict"] for row in rows} == {"ok"}
    shapes = [
        (int(row["dim_rows"]), int(row["dim_cols"])) for row in rows if row["output"] == "out"
    ]
    assert len(shapes) == cases
    return sweep, cost_of(sys.executable, __file__, "--script", json.dumps([op, dtype, shapes]))


def measure(op, dtype, cases):
    timed, large = SHAPES[op]
    sweep_start, script_start = costs_of_both(op, dtype, {"rows": 2, "cols": 2}, FEW)
    sweep, script = costs_of_both(op, dtype, timed, cases)
    sweep_rate = cases / (sweep.seconds - sweep_start.seconds)
    script_rate = cases / (script.seconds - script_start.seconds)
    print(
        f"{op:10} {dtype:5} cases a CPU-second: sweep {sweep_rate:.1f}, script {script_rate:.1f}, "
        f"1/{script_rate / sweep_rate:.1f}; start-up {sweep_start.seconds:.1f} s and "
        f"{script_start.seconds:.1f} s; peak {sweep.mib:.0f} and {script.mib:.0f} MiB",
        flush=True,
    )
    sweep, script = costs_of_both(op, dtype, large, FEW)
    growth = (sweep.mib - sweep_start.mib) / (script.mib - script_start.mib)
    print(
        f"{'':16} at {large['rows']} x {large['cols']}: peak {sweep.mib:.0f} and {script.mib:.0f} "
        f"MiB, {sweep.mib / script.mib:.1f} times, or {growth:.1f} without start-up's",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=400)
    parser.add_argument("--ops", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=DTYPES)
    parser.add_argument("--script", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.script:
        plain_script(*args.script)
        return
    for op in args.ops:
        for dtype in args.dtypes:
            measure(op, dtype, args.cases)


if __name__ == "__main__":
    main()
