"""The built-in ops as a user would write them in PyTorch, for traced_bounds.py.

Each takes a case's tensors and its options, and returns its outputs by name in f32 or f64.
"""

import math

import torch
import torch.nn.functional as F


def wide(x):
    return x if x is None or x.dtype == torch.float64 else x.float()


def affine(y, t, shape):
    y = y * wide(t["weight"]).reshape(shape) if "weight" in t else y
    return y + wide(t["bias"]).reshape(shape) if "bias" in t else y


def normalised(x, dims, options):
    mean = x.mean(dims, keepdim=True)
    rstd = torch.rsqrt((x - mean).pow(2).mean(dims, keepdim=True) + float(options["eps"]))
    return (x - mean) * rstd, mean, rstd


def by_channel(x):
    return (-1, *[1] * (x.dim() - 2))


def layer_norm(t, options):
    y, mean, rstd = normalised(wide(t["x"]), [-1], options)
    return {"y": affine(y, t, [-1]), "mean": mean, "rstd": rstd}


def rms_norm(t, options):
    x = wide(t["x"])
    rstd = torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + float(options["eps"]))
    return {"y": affine(x * rstd, t, [-1]), "rstd": rstd}


def group_norm(t, options):
    x = wide(t["x"])
    y, mean, rstd = normalised(x.reshape(len(x), int(options["groups"]), -1), [-1], options)
    return {"y": affine(y.reshape(x.shape), t, by_channel(x)), "mean": mean, "rstd": rstd}


def batch_norm(t, options):
    x = wide(t["x"])
    y, mean, rstd = normalised(x, [0, *range(2, x.dim())], options)
    return {"y": affine(y, t, by_channel(x)), "mean": mean, "rstd": rstd}


def var_mean(t, options):
    variance, mean = torch.var_mean(wide(t["x"]), -1, correction=float(options["correction"]))
    return {"var": variance, "mean": mean}


def softmax_backward(t, options):
    y, dy = wide(t["y"]), wide(t["dy"])
    return {"dx": y * (dy - (y * dy).sum(-1, keepdim=True))}


def cross_entropy(t, options):
    loss = F.cross_entropy(
        wide(t["x"]),
        t["target"],
        ignore_index=int(options["ignore_index"]),
        reduction=options["reduction"],
        label_smoothing=float(options["label_smoothing"]),
    )
    return {"loss": loss}


def matmul(t, options):
    d = wide(t["a"]) @ wide(t["b"])
    return {"d": d + wide(t["c"]) if "c" in t else d}


def scaled_matmul(t, options):
    return {"d": wide(t["a"]) @ wide(t["b"]) * t["a_scale"] * t["b_scale"]}


def seen_keys(t, options):
    (batch, _, rows, _), columns = t["q"].shape, t["k"].shape[2]
    q_len = t.get("q_lengths", torch.full([batch], rows)).view(-1, 1, 1, 1)
    kv_len = t.get("kv_lengths", torch.full([batch], columns)).view(-1, 1, 1, 1)
    i, j = torch.arange(rows)[:, None], torch.arange(columns)
    diagonal = i + kv_len - q_len if options["causal"] == "bottom-right" else i
    seen = (i < q_len) & (j < kv_len)
    if options["causal"] != "false":
        seen = seen & (j <= diagonal)
    window = int(options["window"])
    return seen & ((j - diagonal).abs() < window) if window else seen


def sdpa(t, options):
    group = t["q"].shape[1] // t["k"].shape[1]
    k, v = (wide(t[name]).repeat_interleave(group, 1) for name in "kv")
    scores = wide(t["q"]) @ k.transpose(-2, -1) * float(options["scale"])
    if cap := float(options["softcap"]):
        scores = cap * torch.tanh(scores / cap)
    seen = seen_keys(t, options)
    if "mask" in t:
        scores, seen = scores + wide(t["mask"]), seen & (wide(t["mask"]) != -math.inf)
    scores = scores.masked_fill(~seen, -math.inf)
    is_empty = ~seen.any(-1, keepdim=True)
    weights = scores.masked_fill(is_empty, 0).softmax(-1).masked_fill(is_empty, 0)
    return {"out": weights @ v, "lse": scores.logsumexp(-1)}


FORWARD = {
    "sum": lambda t, options: {"y": wide(t["x"]).sum(-1)},
    "softmax": lambda t, options: {"y": wide(t["x"]).softmax(-1)},
    "log_softmax": lambda t, options: {"y": wide(t["x"]).log_softmax(-1)},
    **{
        f.__name__: f
        for f in (
            *(layer_norm, rms_norm, group_norm, batch_norm, var_mean, softmax_backward),
            *(cross_entropy, matmul, scaled_matmul, sdpa),
        )
    },
}

# These are autograd's gradients of a forward op's first output, from the upstream gradient named.
UPSTREAM = {
    **{f"{norm}_norm_backward": "dy" for norm in ("layer", "rms", "group", "batch")},
    "cross_entropy_backward": "dloss",
    "sdpa_backward": "dout",
}
