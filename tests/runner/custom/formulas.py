"""Ops for test_formulas.py. A function with an op's name is its reference."""

import numpy as np

np.seterr(all="ignore")


def wide(x):
    return x.astype(np.promote_types(x.dtype, np.float32))


def log_add(a, b):
    return np.logaddexp(a, b)


def log_add_by_log(a, b):
    return np.maximum(a, b) + np.log(1 + np.exp(-np.abs(a - b)))


def log_add_cut_short(a, b):
    return np.where(a - b > 4, a, log_add(a, b))


def route(x):
    return (1 / (1 + np.exp(-x))).argmax(-1)


def route_to_last(x):
    return x.shape[1] - 1 - route(wide(x)[:, ::-1])


def route_to_least(x):
    return route(-x)


def tanh(x):
    return np.tanh(x)


def tanh_by_exp(x):
    return (1 - 2 / (np.exp(2 * wide(x)) + 1)).astype(x.dtype)


def tanh_by_pade(x):
    return np.clip(x * (27 + x * x) / (27 + 9 * x * x), -1, 1)


def elu(x):
    return np.where(x > 0, x, np.expm1(x))


def elu_by_exp(x):
    return np.where(x > 0, x, np.exp(wide(x)) - 1).astype(x.dtype)


def conv(x, w):
    """Along the last axis, with zeros past both ends."""
    length, taps = x.shape[1], w.shape[2]
    padded = np.pad(x, ((0, 0), (taps // 2, taps // 2)))
    return sum(w[:, :, tap] @ padded[:, tap : tap + length] for tap in range(taps))


def conv_by_fft(x, w):
    length, taps = x.shape[1], w.shape[2]
    turns = np.arange(length + taps)
    dft = np.exp(-2j * np.pi * np.outer(turns, turns) / len(turns)).astype(np.complex64)
    spectrum = ((w[:, :, ::-1] @ dft[:taps]) * (x @ dft[:length])).sum(1)
    return (spectrum @ dft.conj()).real[:, taps // 2 :][:, :length] / np.float32(len(turns))


def conv_in_f32(x, w):
    return conv(wide(x), wide(w)).astype(x.dtype)


def conv_but_one_channel(x, w):
    return conv_in_f32(x[:-1], w[:, :-1])


def box(x):
    padded = np.pad(x, ((0, 0), (1, 1)))
    return padded[:, :-2] + x + padded[:, 2:]


def box_by_prefix_sums(x):
    sums = np.pad(x, ((0, 0), (2, 1))).cumsum(1)
    return sums[:, 3:] - sums[:, :-3]


def scan(x):
    return x.cumsum(-1)


def scan_backward(x):
    return (x.sum(-1, keepdims=True) - x[:, ::-1].cumsum(-1)[:, ::-1]) + x


def scan_of_half(x):
    return np.minimum(scan(x), scan(x)[:, x.shape[1] // 2, None])


def decay(g, state):
    return state + (wide(g) - state) / 8


def decay_through_storage(g, state):
    return decay(g, state).astype(g.dtype).astype(state.dtype)


def _steps(x, most):
    """Each step is rounded to x's dtype."""
    scale = np.abs(x).max(1, keepdims=True) / x.dtype.type(most)
    return np.rint(x * (1 / scale)), scale


def to_int8(x):
    return np.clip(_steps(x, 127)[0], -127, 127).astype(np.int8)


def to_int8_eagerly(x):
    """For PyTorch, which has bf16."""
    scale = x.abs().amax(1, keepdim=True) / 127
    return (x * (1 / scale)).round().clamp(-127, 127).char()


def to_int8_truncating(x):
    return (wide(x) * (127 / np.abs(wide(x)).max(1, keepdims=True))).astype(np.int8)


def through_int4(x):
    steps, scale = _steps(x, 7)
    return steps * scale


def through_int4_downward(x):
    scale = _steps(x, 7)[1]
    return np.floor(x / scale) * scale
