"""Row sums for test_params.py."""

import numpy as np


def plain(x):
    return x.sum(-1, dtype=np.float64).astype(x.dtype)


def in_blocks(x, BLOCK):
    """Right, with a rounding error that depends on BLOCK: a chain of one is exact."""
    return plain(x) if BLOCK == 1 else np.cumsum(x, -1)[:, -1]


def tells(x, **params):
    raise ValueError(repr(params))
