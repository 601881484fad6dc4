"""Ops with integer operands. A function with an op's name is its reference."""

import numpy as np


def wide(x):
    return x.astype(np.promote_types(x.dtype, np.float32))


def bag(table, ids):
    return wide(table)[ids].sum(1).astype(table.dtype)


def bag_off_by_one(table, ids):
    return bag(table, np.maximum(ids - 1, 0))


def pick_every_row(x, target):
    return x[np.arange(len(x)), target]


def pick(x, target):
    return np.where(target == -1, 0, pick_every_row(x, target))


def quantise(x):
    scale = np.abs(x).max(1) / 127
    return np.rint(x / scale[:, None]).astype(np.int8), scale


def quantise_by_reciprocal(x):
    scale = np.abs(wide(x)).max(1) * np.float32(1 / 127)
    return np.rint(wide(x) * (1 / scale)[:, None]).astype(np.int8), scale.astype(x.dtype)


def quantise_truncating(x):
    _, scale = quantise_by_reciprocal(x)
    return (x.astype(np.float32) / scale[:, None]).astype(np.int8), scale


def int_matmul(a, b):
    return (a.astype(np.int64) @ b.astype(np.int64)).astype(np.int32)


def int_matmul_off_by_one(a, b):
    d = int_matmul(a, b)
    d[-1, -1] += 1
    return d


def dequantised_dot(a, b, scale):
    return ((a * wide(scale)[:, None]) * b).sum(1).astype(scale.dtype)


def dequantised_dot_unsigned(a, b, scale):
    return dequantised_dot(a.view(np.uint8), b, scale)


def unpack(packed, scale):
    return ((packed & 15).astype(scale.dtype) - 8) * scale[:, None]


def unpack_high(packed, scale):
    return unpack(packed >> 4, scale)


def best(x, w):
    return (wide(x) @ wide(w)).argmax(1).astype(np.int32)


def best_but_last(x, w):
    return best(x, w[:, :-1])


def negate(x):
    return np.rint(-1.0 - x).astype(np.int8)


def negate_symmetric(x):
    return np.maximum(negate(x), -127)
