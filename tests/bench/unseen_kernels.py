"""Ten defective kernels that were written after the search was tuned, for fuzz_unseen.py.

Each computes in f64 and rounds once, so its one defect is all that is wrong with it.
"""

import numpy as np

np.seterr(all="ignore")


def wide(array, absent=0.0):
    return absent if array is None else array.astype(np.float64)


def softmax(scores):
    p = np.exp(scores - scores.max(-1, keepdims=True))
    return p / p.sum(-1, keepdims=True)


def scores_of(q, k, scale):
    return wide(q) @ wide(k).repeat(q.shape[1] // k.shape[1], 1).swapaxes(-1, -2) * scale


def attend(scores, q, v):
    return (softmax(scores) @ wide(v).repeat(q.shape[1] // v.shape[1], 1)).astype(q.dtype)


def finite_causal_mask(q, k, v, scale, causal):
    """Hides the future with -1e4."""
    if causal == "bottom-right":
        return NotImplemented
    scores = scores_of(q, k, scale)
    seen = np.tri(*scores.shape[-2:], dtype=bool) | (not causal)
    return attend(np.where(seen, scores, -1e4), q, v)


def one_causal_alignment(q, k, v, scale, causal):
    """Takes bottom-right for top-left."""
    scores = scores_of(q, k, scale)
    seen = np.tri(*scores.shape[-2:], dtype=bool) | (not causal)
    return attend(np.where(seen, scores, -np.inf), q, v)


def scaled_mask(q, k, v, mask, scale):
    """Adds the mask before the scale."""
    scores = scores_of(q, k, scale) + wide(mask) * scale
    return attend(scores, q, v) if np.isfinite(scores).any(-1).all() else NotImplemented


def capped_grid(x):
    """Launches at most 1,024 blocks, one for each row."""
    y = wide(x).sum(-1)
    y[1024:] = 0
    return y.astype(x.dtype)


def second_chunk_twice(a, b):
    """Split-K in chunks of 256 overlaps by one term."""
    d = wide(a) @ wide(b)
    return (d + wide(a)[..., 256:257] @ wide(b)[..., 256:257, :]).astype(a.dtype)


def bias_needs_weight(x, weight, bias, eps):
    """Has one flag for both parameters."""
    d = wide(x) - wide(x).mean(-1, keepdims=True)
    d -= d.mean(-1, keepdims=True)
    h = d / np.sqrt((d * d).mean(-1, keepdims=True) + eps)
    return (h if weight is None else h * wide(weight) + wide(bias)).astype(x.dtype)


def clamped_mean_square(x, weight, eps):
    """Takes max(mean square, eps) for their sum."""
    square = np.maximum((wide(x) ** 2).mean(-1, keepdims=True), eps)
    return (wide(x) / np.sqrt(square) * wide(weight, 1.0)).astype(x.dtype)


def log_of_softmax(x):
    """Takes the logarithm of an f32 probability, which underflows."""
    z = wide(x) - wide(x).max(-1, keepdims=True)
    y = z - np.log(np.exp(z).sum(-1, keepdims=True))
    return np.where(np.exp(y).astype(np.float32) == 0, -np.inf, y).astype(x.dtype)


def mean_over_all_rows(x, target, ignore_index):
    """Divides by the rows, ignored ones included."""
    z = wide(x) - wide(x).max(-1, keepdims=True)
    kept = target != ignore_index
    losses = np.log(np.exp(z).sum(-1)) - z[np.arange(len(z)), np.where(kept, target, 0)]
    return np.array(losses[kept].sum() / len(z)).astype(x.dtype) if kept.any() else NotImplemented


def aligned_loads(x):
    """Skips the first element of a row of 8 or more that does not start on 16 bytes."""
    skipped = int(x.shape[-1] >= 8 and x.ctypes.data % 16 != 0)
    return wide(x)[:, skipped:].sum(-1).astype(x.dtype)
