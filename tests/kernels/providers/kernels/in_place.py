"""Kernels for `softmax` that work in place."""

import numpy as np
from numpy.lib.stride_tricks import as_strided


def softmax(x):
    wide = x.astype(np.float64)
    e = np.exp(wide - wide.max(-1, keepdims=True))
    return (e / e.sum(-1, keepdims=True)).astype(x.dtype)


def in_place(x):
    x[...] = softmax(x)
    return x


def also_in_place(x):
    return in_place(x)


def fills_a_gap(x):
    as_strided(x, (2,), (x.itemsize,))[1] = 0
    return in_place(x)


def backward(dy, y):
    wide = dy.astype(np.float64)
    dy[...] = y * (wide - (wide * y).sum(-1, keepdims=True))
    y[...] = 0
    return dy
