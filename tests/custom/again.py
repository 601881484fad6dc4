"""References for three built-in ops, written as a user would write them."""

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
