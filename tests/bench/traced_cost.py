#!/usr/bin/env python3
"""The time and memory of traced bounds, beside a script that only compares with fp64.

usage: traced_cost.py [SECONDS [NAME ...]]      (default: 1 CPU-second for each figure)

Both draw bf16 inputs, run the reference in bf16 as the kernel, forward and backward, and compare.
The script runs the reference again in fp64. The tracer calls solve and sigmas instead.
"""

import os
import resource
import sys
import time
from pathlib import Path

import torch
import torch.nn.functional as F

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "python"), str(ROOT / "tests" / "traced")]

from judging import rounding_of  # noqa: E402
from tolsweep.traced import solve  # noqa: E402


def rms_norm(x, weight):
    h = x.to(torch.promote_types(x.dtype, torch.float32))
    return weight * (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def attention(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def linear_loss(x, weight):
    return F.cross_entropy(F.linear(x, weight), torch.arange(len(x)) % len(weight))


def gated_scan(gate, x):
    h, states = torch.zeros_like(x[:, 0]), []
    for t in range(x.shape[1]):
        h = h * gate[:, t].sigmoid() + x[:, t]
        states.append(h)
    return torch.stack(states, 1)


# Each reference, with its inputs' shapes for a batch of b.
CASES = {
    "swiglu": (lambda gate, up: F.silu(gate) * up, lambda b: [(32 * b, 2048)] * 2),
    "softmax": (lambda x: x.softmax(-1), lambda b: [(64 * b, 1024)]),
    "rms_norm": (rms_norm, lambda b: [(32 * b, 2048), (2048,)]),
    "layer_norm": (
        lambda x, w: F.layer_norm(x, w.shape, w),
        lambda b: [(32 * b, 2048), (2048,)],
    ),
    "matmul": (torch.matmul, lambda b: [(256 * b, 256), (256, 256)]),
    "attention": (attention, lambda b: [(b, 8, 128, 64)] * 3),
    "linear_loss": (linear_loss, lambda b: [(64 * b, 256), (1024, 256)]),
    "gated_scan": (gated_scan, lambda b: [(2 * b, 32, 256)] * 2),
}


def run(reference, inputs, dy):
    y = reference(*inputs)
    dy = torch.randn(y.shape).bfloat16() if dy is None else dy
    return dy, [y.detach(), *torch.autograd.grad(y, inputs, dy.to(y.dtype))]


def in_fp64(reference, inputs, dy):
    return run(reference, [x.detach().double().requires_grad_() for x in inputs], dy)[1]


def traced(reference, inputs, dy):
    solution = solve(lambda *tensors: [reference(*tensors)], inputs, lambda *_: dy)
    solution.sigmas(rounding_of(torch.bfloat16))
    return solution.values


def one_case(reference, shapes, expect):
    inputs = [torch.randn(shape).bfloat16().requires_grad_() for shape in shapes]
    dy, results = run(reference, inputs, None)
    for actual, expected in zip(results, expect(reference, inputs, dy)):
        error, size = (actual.double() - expected).abs_(), expected.abs()
        float(error.max()), float((error / size).max()), float(error.norm())
        int(torch.count_nonzero(error > 1e-5 + 1.6e-2 * size))


def seconds_for_a_case(reference, shapes, expect, seconds):
    one_case(reference, shapes, expect)
    start, count = time.process_time(), 0
    while time.process_time() - start < seconds:
        one_case(reference, shapes, expect)
        count += 1
    return (time.process_time() - start) / count


def megabytes_for_a_case(reference, shapes, expect):
    """How far one case raises the peak of a child process, after a small one has warmed it."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        one_case(reference, shapes(1), expect)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        one_case(reference, shapes(32), expect)
        after = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        os.write(writer, str((after - before) / 1024).encode())
        os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with os.fdopen(reader) as answer:
        return float(answer.read())


def main():
    torch.set_num_threads(1)
    seconds = float(sys.argv[1]) if sys.argv[1:] else 1
    for name in sys.argv[2:] or CASES:
        reference, shapes = CASES[name]
        a, b = (seconds_for_a_case(reference, shapes(1), f, seconds) for f in (in_fp64, traced))
        c, d = (megabytes_for_a_case(reference, shapes, f) for f in (in_fp64, traced))
        print(
            f"{name:12} script {a * 1e3:5.1f} ms, traced {b * 1e3:5.1f} ms: {b / a:3.1f} times;",
            f"at 32 times the size, {c:4.0f} MB and {d:4.0f} MB: {d / c:3.1f} times",
            flush=True,
        )


if __name__ == "__main__":
    main()
