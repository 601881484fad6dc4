"""Triton kernels that double a vector, with and without masks."""

import torch
import triton
import triton.language as tl


@triton.jit
def _double(source, target, count, BLOCK: tl.constexpr, MASKED: tl.constexpr):
    at = tl.arange(0, BLOCK)
    mask = at < (count if MASKED else BLOCK)
    tl.store(target + at, tl.load(source + at, mask=mask) * 2, mask=mask)


def _run(x, y, masked):
    _double[(1,)](x, y, len(x), 4, masked)
    return y


def reference(x):
    return x * 2


def masked(x):
    return _run(x, torch.empty_like(x), True)


def unmasked(x):
    return _run(x, torch.empty_like(x), False)


def masked_in_place(x):
    return _run(x, x, True)


def unmasked_in_place(x):
    return _run(x, x, False)
