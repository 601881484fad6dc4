"""References and kernels for test_custom_ops.py."""

import math
import os
import time

import numpy as np


def swiglu(gate, up, beta):
    return gate / (1 + np.exp(-gate.dtype.type(beta) * gate)) * up


def fused(gate, up, beta):
    return swiglu(gate.astype("f4"), up.astype("f4"), beta).astype(gate.dtype)


def eager(gate, up, beta):
    return swiglu(gate.astype("f4"), 1, beta).astype(gate.dtype) * up


def no_beta(gate, up, beta):
    return fused(gate, up, 1)


def on_three_rows(act):
    def reference(gate, up, beta):
        return act(gate) if len(gate) == 3 else swiglu(gate, up, beta)

    return reference


crashes = on_three_rows(lambda _: os.abort())
hangs = on_three_rows(lambda _: time.sleep(60))
raises = on_three_rows(lambda _: 1 / 0)
narrows = on_three_rows(lambda gate: gate.astype("f4"))
in_place = on_three_rows(lambda gate: np.negative(gate, out=gate))
declines = on_three_rows(lambda _: NotImplemented)


def whole_numbers_only(gate, up, beta):
    assert (gate == np.round(gate)).all()
    return swiglu(gate, up, beta)


def kinds(x, count, gain, flip, mode):
    assert (type(count), type(gain), type(flip)) == (int, float, bool)
    y = x * x.dtype.type(count * gain * (-1 if flip else 1))
    return np.abs(y) if mode == "magnitude" else y


# Each pair below is two correct ways to one function, whose difference no derivative shows.
def gelu(x):
    erf = np.vectorize(math.erf, otypes=[x.dtype])
    return x / 2 * (1 + erf(x * x.dtype.type(math.sqrt(0.5))))


def gelu_kernel(x):
    return (x * np.vectorize(math.erfc)(-x.astype("f8") * math.sqrt(0.5)) / 2).astype(x.dtype)


def quantise(x):
    return np.round(x / np.abs(x).max(-1, keepdims=True) * 127)


def quantise_kernel(x):
    return np.round(x * (127 / np.abs(x).max(-1, keepdims=True)))


def running_mean(x):
    return x.cumsum(-1) / np.arange(1, x.shape[-1] + 1, dtype=x.dtype)


def running_mean_kernel(x):
    n = x.shape[-1]
    return x @ (np.triu(np.ones((n, n))) / np.arange(1, n + 1)).astype(x.dtype)


def turn(q, positions):
    return q * np.cos(positions)[:, None].astype(q.dtype)


def turn_backward(q, positions):
    return -turn(q, positions)


def square(x):
    return (1 - 0.999) * x * x


def square_with_f32_constant(x):
    """1 - f32(0.999) is off by 1.3e-5 of itself, as in a fused Adam that takes float arguments."""
    return (1 - x.dtype.type(0.999)) * x * x


def square_doubled(x):
    return square(x) + square(x)
