"""Kernels, and a custom op's reference, for the fuzzer's tests."""

import numpy as np


def bare_rms_norm(x):
    """Right, but with no weight and no eps to set."""
    wide = x.astype(np.float64)
    return (wide / np.sqrt((wide * wide).mean(-1, keepdims=True) + 1e-5)).astype(x.dtype)


def raw_softmax(x):
    e = np.exp(x)
    return e / e.sum(-1, keepdims=True)


def twice(x):
    return x * 2


def twice_but_the_fifth(x):
    y = x * 2
    y[4:5] = 1
    return y
