"""References for built-in ops, written as a user would write them."""

import numpy as np

np.seterr(all="ignore")


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def layer_norm(x, weight, bias, eps):
    mean = x.mean(-1, keepdims=True)
    rstd = 1 / np.sqrt(((x - mean) ** 2).mean(-1, keepdims=True) + x.dtype.type(eps))
    return (x - mean) * rstd * weight + bias, mean[:, 0], rstd[:, 0]


def matmul(a, b):
    return a @ b


def log_softmax(x):
    z = x - x.max(-1, keepdims=True)
    return z - np.log(np.exp(z).sum(-1, keepdims=True))


def total(x):
    return x.sum(-1)


def softmax_backward(dy, y):
    return y * (dy - (dy * y).sum(-1, keepdims=True))


def rms_norm(x, weight, eps):
    rstd = 1 / np.sqrt((x * x).mean(-1, keepdims=True) + x.dtype.type(eps))
    return x * rstd * weight, rstd[:, 0]


def batch_norm(x, weight, bias, eps):
    mean = x.mean((0, 2), keepdims=True)
    rstd = 1 / np.sqrt(((x - mean) ** 2).mean((0, 2), keepdims=True) + x.dtype.type(eps))
    return (x - mean) * rstd * weight[:, None] + bias[:, None], mean.ravel(), rstd.ravel()


def sdpa(q, k, v, scale):
    k, v = (np.repeat(t, q.shape[1] // t.shape[1], axis=1) for t in (k, v))
    scores = q @ k.swapaxes(-1, -2) * q.dtype.type(scale)
    most = scores.max(-1)
    return softmax(scores) @ v, most + np.log(np.exp(scores - most[..., None]).sum(-1))
