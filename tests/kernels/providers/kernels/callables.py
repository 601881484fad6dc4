"""Python kernels for the tests. Those for `sum` are right unless the case has three rows."""

import ctypes
import json
import os
import sys
import time

import numpy as np
from tolsweep.worker import Unsupported, compiling


def total(x):
    return x.astype(np.float64).sum(-1).astype(x.dtype)


def on_three_rows(deed):
    return lambda x: deed(x) if len(x) == 3 else total(x)


def _helper():
    raise ValueError("no threes")


def _decline(x):
    raise Unsupported("no threes")


def _print(x):
    print("{ from Python")
    os.write(1, b"{ from a descriptor\n")
    return total(x)


def _change(x):
    y = total(x)
    x += 1
    return y


raises = on_three_rows(lambda x: _helper())
exits = on_three_rows(lambda x: sys.exit(0))
declines = on_three_rows(_decline)
not_implemented = on_three_rows(lambda x: NotImplemented)
wrong_shape = on_three_rows(lambda x: total(x)[:, None])
wrong_dtype = on_three_rows(lambda x: total(x).astype(np.float64))
wrong_key = on_three_rows(lambda x: {"out": total(x)})
too_many = on_three_rows(lambda x: (total(x), total(x)))
nothing = on_three_rows(lambda x: None)
text = on_three_rows(lambda x: "done")
changes_input = on_three_rows(_change)
prints = on_three_rows(_print)


def crashes_or_hangs(x):
    if len(x) == 3:
        ctypes.string_at(0)
    if len(x) == 5:
        time.sleep(1000)
    return total(x)


def compiles_slowly(x):
    with compiling():
        time.sleep(1)
    return total(x)


def imports_slowly(x):
    import slow_module  # noqa: F401

    return total(x)


def _show(value):
    if not hasattr(value, "shape"):
        return value
    strides = value.stride() if hasattr(value, "stride") else value.strides
    return {"dtype": str(value.dtype), "shape": list(value.shape), "strides": list(strides)}


def tell(**arguments):
    """Declines, with what it was given as the reason."""
    raise Unsupported(json.dumps({name: _show(value) for name, value in arguments.items()}))


def bare_norm(x):
    wide = x.astype(np.float64)
    mean, rstd = wide.mean(-1), 1 / np.sqrt(wide.var(-1) + 1e-5)
    y = ((wide - mean[:, None]) * rstd[:, None]).astype(x.dtype)
    return y, mean.astype(x.dtype), rstd.astype(np.float32)[:, None]


def only_rstd(x):
    return {"rstd": bare_norm(x)[2]}


def all_but_mean(x):
    return bare_norm(x)[0], None, bare_norm(x)[2]


def plain_attention(q, k, v):
    q, k, v = (t.astype(np.float64) for t in (q, k, v))
    p = np.exp(q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3]))
    return (p @ v / p.sum(-1, keepdims=True)).astype(np.float32)


def square_attention(q, k, v):
    """Right only where the rows of v are as long as those of k."""
    return plain_attention(q, k, v if v.shape == k.shape else 0 * v)


def attention_like_q(q, k, v):
    return np.resize(plain_attention(q, k, v), q.shape)


def only_dbias(dy, x, weight):
    return {"dbias": total(dy.T)}


def misnamed(inp):
    return inp


number = 3
