"""Kernels for test_large_cases.py. Their faults lie in one row, or past one."""

import numpy as np


def plain(x):
    return x.sum(-1, dtype=np.float64).astype(x.dtype)


def wraps(x):
    return plain(x)[np.arange(len(x)) % 700]


def changes_a_row(x):
    y = plain(x)
    x[len(x) // 2, 0] += 1
    return y


def only_dbias(dy, x, weight, mean, rstd):
    return {"dbias": dy.sum(0)}
