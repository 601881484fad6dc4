"""A tiled softmax that is wrong under one of the twelve settings of sweep.yaml."""

import numpy as np

BUFFER = 768  # partial sums that fit in "shared memory"


def softmax(x, BLOCK_N, num_warps):
    e = np.exp(x - x.max(-1, keepdims=True))
    # The defect: lanes past the end of the buffer are dropped. Only 128 * 8 is that many.
    lanes = BLOCK_N * num_warps
    kept = np.arange(x.shape[-1]) % lanes < BUFFER
    return e / (e * kept).sum(-1, keepdims=True)
