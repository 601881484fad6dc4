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


def rounded_group_norm_backward(dy, x, weight, eps, groups):
    """Right, but that the mean and rstd are rounded to the storage dtype."""
    if x.size > 4096:
        return NotImplemented
    by_group = (x.shape[0], groups, -1)
    others = (0, *range(2, x.ndim))
    wide, g = x.astype(np.float64).reshape(by_group), dy.astype(np.float64)
    mean = wide.mean(-1, keepdims=True).astype(x.dtype)
    rstd = ((wide.var(-1, keepdims=True) + eps) ** -0.5).astype(x.dtype)
    h = (wide - mean) * rstd
    dh = (g * weight.reshape(-1, *[1] * (x.ndim - 2))).reshape(by_group)
    dx = (dh - dh.mean(-1, keepdims=True) - h * (dh * h).mean(-1, keepdims=True)) * rstd
    sums = (g * h.reshape(x.shape)).sum(others), g.sum(others)
    return [dx.reshape(x.shape).astype(x.dtype), *(s.astype(weight.dtype) for s in sums)]


def rounded_and_third_sample_lost(dy, x, weight, eps, groups):
    outputs = rounded_group_norm_backward(dy, x, weight, eps, groups)
    if outputs is not NotImplemented:
        outputs[0][2:] = 0
    return outputs


def rounded_and_long_dbias_doubled(dy, x, weight, eps, groups):
    outputs = rounded_group_norm_backward(dy, x, weight, eps, groups)
    if outputs is not NotImplemented:
        outputs[2][6:] *= 2
    return outputs


def rounded_and_dbias_a_tenth_off(dy, x, weight, eps, groups):
    outputs = rounded_group_norm_backward(dy, x, weight, eps, groups)
    if outputs is not NotImplemented and len(x) > 1:
        outputs[2] *= 1.1
    return outputs


def two_faults_of_layout(a, b):
    """A matrix product that is wrong for gaps between a's columns, and for a transposed b."""
    if a.ndim > 2:
        return NotImplemented
    d = a.astype(np.float64) @ b
    if a.shape[1] > 1 and a.strides[1] > a.itemsize:
        d += 1
    if min(b.shape) > 1 and b.strides[0] == b.itemsize < b.strides[1]:
        d *= 2
    return d.astype(a.dtype)


def sum_with_two_faults_of_shape(x):
    """Drops the last column at some widths, and copies the first of three rows to the last."""
    rows, cols = x.shape
    y = x[:, : cols - (cols > 8 and cols % 7 == 3)].astype(np.float64).sum(-1)
    if rows == 3:
        y[2] = y[0]
    return y.astype(x.dtype)


def sum_with_two_faults_of_width(x):
    y = x.astype(np.float64).sum(-1)
    return (y + {5: 1000, 9: -1000}.get(x.shape[1], 0)).astype(x.dtype)


def debias(m, step):
    assert step in (1, 3, 10), "nobody declared this step"
    return m / (1 - 0.9**step)


def debias_as_at_first(m, step):
    return debias(m, 1)


def raises(x):
    raise ValueError("no good \x1b[2J")


def raises_from_a_cause(x):
    try:
        raises(x)
    except ValueError as error:
        raise RuntimeError("The launch failed.") from error


def nan_for_a_number(x):
    return x.sum(-1) * x.dtype.type(np.nan)


def declines(x):
    return NotImplemented


def leaves_a_row_unwritten(x):
    y = np.empty(x.shape[:1], x.dtype)
    y[1:] = x[1:].sum(-1)
    return y


def scales_in_place(x):
    x *= 2
    return x.astype(np.float64).sum(-1).astype(x.dtype) / 2


def scales_both_in_place(a, b):
    a *= 2
    b *= 2
    return NotImplemented if a.ndim > 2 else (a.astype(np.float64) @ b / 4).astype(a.dtype)


def overruns_its_output(x):
    y = np.empty(x.shape[:1], x.dtype)
    np.lib.stride_tricks.as_strided(y, (len(y) + 1,))[:] = [*x.sum(-1), 0]
    return y
