#!/usr/bin/env python3
"""The peer: an accuracy sweep as a careful PyTorch user would write it, on one thread.

Each case draws bf16 inputs, runs the kernel, runs it again in float64, and compares the outputs.
It prints one line of JSON for each workload. Imports and a warm-up are not counted.

usage: torch_peer.py WORKLOAD SECONDS [DEVICE]
       torch_peer.py rates          this machine's flops and bytes a second, for the floors
"""

import ctypes
import json
import sys
import time

import torch
from torch.nn.functional import scaled_dot_product_attention


def normal(*shape):
    return torch.randn(*shape).to(torch.bfloat16)


class BatchNormBackward:
    def __init__(self, *shape):
        self.shape = shape
        self.axes = [axis for axis in range(len(shape)) if axis != 1]

    def inputs(self):
        x, dy = normal(*self.shape), normal(*self.shape)
        variance, mean = torch.var_mean(x.float(), self.axes, correction=0)
        return dy, x, torch.randn(self.shape[1]), mean, (variance + 1e-5).rsqrt()

    def outputs(self, dy, x, weight, mean, rstd):
        backward = torch.ops.aten.native_batch_norm_backward.default
        return backward(dy, x, weight, None, None, mean, rstd, True, 1e-5, [True, True, True])


class Softmax:
    def inputs(self):
        return [normal(64, 1024)]

    def outputs(self, x):
        return [x.softmax(-1)]


class Matmul:
    def __init__(self, side):
        self.side = side

    def inputs(self):
        return [normal(self.side, self.side), normal(self.side, self.side)]

    def outputs(self, a, b):
        return [torch.mm(a, b)]


class Attention:
    def __init__(self, batch, heads, kv_heads, length, head_dim):
        self.shapes = [(batch, n, length, head_dim) for n in (heads, heads, kv_heads, kv_heads)]

    def inputs(self):
        return [normal(*shape) for shape in self.shapes]

    def outputs(self, dout, *qkv):
        leaves = [tensor.detach().requires_grad_() for tensor in qkv]
        out = scaled_dot_product_attention(*leaves, is_causal=True, enable_gqa=True)
        return [out.detach(), *torch.autograd.grad(out, leaves, dout)]


WORKLOADS = {
    "bn_bwd_tiny": BatchNormBackward(2, 1),
    "bn_bwd_mid": BatchNormBackward(32, 16, 8, 8),
    "bn_bwd_large": BatchNormBackward(10, 10, 16, 64, 64),
    "softmax": Softmax(),
    "matmul": Matmul(256),
    "matmul_4096": Matmul(4096),
    "sdpa": Attention(2, 16, 2, 128, 64),
    "sdpa_4096": Attention(1, 1, 1, 4096, 128),
}


def errors(actual, exact):
    size = exact.abs()
    error = actual.double().sub_(exact).abs_()
    misses = (error > size * 1.6e-2 + 1e-5).count_nonzero()
    return [float(x) for x in (error.max(), error.norm(), (error / size).max(), misses)]


def run_case(workload, seed, set_seed):
    set_seed(seed)
    inputs = workload.inputs()
    actual = workload.outputs(*inputs)
    exact = workload.outputs(*[tensor.double() for tensor in inputs])
    return [errors(*pair) for pair in zip(actual, exact, strict=True)]


def best_rate(amount, action):
    def once():
        start = time.process_time()
        action()
        return amount / (time.process_time() - start)

    return max(once() for _ in range(50))


def rates():
    """MKL is slow on some processors, so the products are numpy's too, and the best counts."""
    side, found = 768, {}
    for name, dtype in (("f32", torch.float32), ("f64", torch.float64)):
        a = torch.randn(side, side, dtype=dtype)
        found[name] = max(best_rate(2 * side**3, lambda m=m: m @ m) for m in (a, a.numpy()))
    source, copy = torch.ones(1 << 24), torch.ones(1 << 24)
    return found | {"bytes": best_rate(2 * source.nbytes, lambda: copy.copy_(source))}


def main(name, seconds=0, device="cpu"):
    # Without these, glibc hands each large tensor back to the system, and page faults dominate.
    trim_threshold, mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 0x7FFFFFFF)
    ctypes.CDLL(None).mallopt(mmap_max, 0)
    torch.set_num_threads(1)
    if name == "rates":
        print(json.dumps(rates()))
        return
    if device != "cpu":  # it slows every call
        torch.set_default_device(device)
    # A wait for a card may cost no CPU time.
    clock = time.process_time if device == "cpu" else time.monotonic
    # torch.manual_seed looks for every kind of device, which would slow the CPU's smallest cases.
    set_seed = torch.default_generator.manual_seed if device == "cpu" else torch.manual_seed
    run_case(WORKLOADS[name], 0, set_seed)
    start, cases = clock(), 0
    while cases == 0 or clock() - start < float(seconds):
        cases += 1
        run_case(WORKLOADS[name], cases, set_seed)
    spent = clock() - start
    print(
        json.dumps(
            {"case": name, "cases_per_cpu_s": cases / spent, "cases": cases, "seconds": spent}
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
