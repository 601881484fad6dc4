"""A layer norm in numpy. bf16 arrives as ml_dtypes.bfloat16."""

import numpy as np


def forward(x, weight, bias, eps):
    wide = x.astype(np.float32)
    mean = wide.mean(-1, keepdims=True)
    rstd = 1 / np.sqrt(np.square(wide - mean).mean(-1, keepdims=True) + np.float32(eps))
    y = (wide - mean) * rstd
    if weight is not None:
        y *= weight.astype(np.float32)
    if bias is not None:
        y += bias.astype(np.float32)
    return y.astype(x.dtype), mean, rstd
