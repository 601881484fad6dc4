"""Writes the files that test_archives.py reads, as kernel authors save them. Each ok-*.pt holds a
call of PyTorch's own, with its result."""

import argparse
import collections
import dataclasses
import os
import pathlib
import subprocess

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F


def ok(name, op, how=None, **contents):
    torch.save({"op": op, **contents}, f"ok-{name}.pt", **(how or {}))


def views_and_formats():
    for name in ("float32", "float16", "bfloat16", "float64", "float8_e4m3fn", "float8_e5m2"):
        dtype = getattr(torch, name)
        x = (torch.arange(24.0) % 5 - 2).to(dtype).view(4, 6).T[1:, ::2]
        ok(name, "sum", x=x, y=x.float().sum(-1).to(dtype), dtype=dtype)
    x = torch.randn(2, 3, 8)
    y = x.double().softmax(-1).float()
    for protocol in (2, 3, 4, 5):
        more = {"x": x, "y": y, "dim": np.int64(-1), "history": np.ones(5), "tag": b"\xff"}
        ok(f"zip-{protocol}", "softmax", {"pickle_protocol": protocol}, **more)
        legacy = {"pickle_protocol": protocol, "_use_new_zipfile_serialization": False}
        ok(f"legacy-{protocol}", "softmax", legacy, **more)
    ok("negated", "softmax", x=(-x)._neg_view(), y=y, shape=x.shape, device=x.device)
    ok("numpy", "softmax", x=np.asfortranarray(x.numpy()), y=y.numpy().astype(">f4"))
    ok("empty", "softmax", x=x[:0], y=y[:0])
    ok("long-list", "softmax", x=x, y=y, losses=[i / 7 for i in range(80_000)])
    ok("scalar", "sum", x=x, y=x.sum(), dim=None)
    torch.save((x, y), "tuple.pt")
    torch.save({"x": x[0, :1, :2].clone(), "y": torch.ones(1, 2)}, "small.pt")


@dataclasses.dataclass
class Config:
    rms_norm_eps: float
    folder: pathlib.Path


def norms():
    x = torch.randn(2, 3, 8) / 1000
    for dtype in (torch.float32, torch.bfloat16, torch.float16, torch.float64):
        norm, own = nn.RMSNorm((3, 8), dtype=dtype), x.to(dtype)
        nn.init.normal_(norm.weight)
        more = {"eps": norm.eps, "normalized_shape": norm.normalized_shape, **norm.state_dict()}
        ok(f"rms-{dtype}", "rms_norm", x=own, y=norm(own), **more)
    ok("module", "rms_norm", input=own, output=norm(own), module=norm)
    weight = nn.Buffer(torch.randn(1).expand(8))
    y = F.rms_norm(x, [8], weight, 0.5)
    holders = {
        "float64": {"eps": np.float64(0.5)},
        "tensor": {"eps": torch.tensor(0.5)},
        "nested": {"call": {"kwargs": collections.defaultdict(int, eps=0.5)}},
        "namespace": {"args": argparse.Namespace(eps=0.5, steps=10)},
        "dataclass": {"config": Config(0.5, pathlib.Path("a"))},
    }
    for name, holder in holders.items():
        ok(name, "rms_norm", inputs={"x": x, "weight": weight}, outputs={"y": y}, **holder)
    y = F.layer_norm(x, (3, 8))
    ok("layer", "layer_norm", x=x, y=y, weight=None, bias=None, normalized_shape=x.shape[1:])
    image, norm = torch.randn(2, 4, 3, 3), nn.BatchNorm2d(4).eval()
    ok("batch", "batch_norm", x=image, y=norm(image), training=norm.training, **norm.state_dict())
    ok("group", "group_norm", x=image, y=F.group_norm(image, 2), num_groups=2)


def reductions():
    x = torch.randn(5, 5, 5)
    ok("dim", "sum", x=x, y=x.sum((0,)), dim=(0,))
    ok("log-softmax", "log_softmax", x=x[0], y=x[0].log_softmax(1), kwargs={"dim": 1})
    var, mean = torch.var_mean(x, (0, 2), unbiased=False, keepdim=True)
    ok("var", "var_mean", x=x, var=var, mean=mean, dim=[0, 2], unbiased=False, keepdim=True)
    logits, target = torch.randn(2, 9, 4), torch.randint(9, (2, 4))
    loss = F.cross_entropy(logits, target, label_smoothing=0.1).item()
    ok("loss", "cross_entropy", input=logits, target=target, loss=loss, label_smoothing=0.1)
    linear = nn.Linear(5, 3)
    ok("linear", "matmul", a=x, b=linear.weight, c=linear.bias, d=linear(x), transpose_b=True)


def attention():
    q, k, v = (torch.randn(2, heads, 5, 8, requires_grad=True) for heads in (4, 2, 2))
    kwargs = {"attn_mask": (torch.rand(5, 5) > 0.5) | torch.eye(5, dtype=bool), "scale": None}
    kwargs |= {"dropout_p": 0.0, "is_causal": False, "enable_gqa": True}
    out = F.scaled_dot_product_attention(q, k, v, **kwargs)
    ok("sdpa", "sdpa", query=q, key=k, value=v, output=out, kwargs=kwargs)
    do = torch.randn_like(out)
    dq, dk, dv = torch.autograd.grad(out, (q, k, v), do)
    tensors = {"q": q, "k": k, "v": v, "do": do, "dq": dq, "dk": dk, "dv": dv}
    tensors = {name: tensor.transpose(1, 2) for name, tensor in tensors.items()}
    ok("sdpa-backward", "sdpa_backward", **tensors, **kwargs)


class Call:
    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


def refused():
    for protocol in (2, 4):
        calls = {"blocked": Call(os.mkdir, "ran"), "calls": Call(subprocess.call, ["mkdir", "ran"])}
        for name, call in calls.items():
            torch.save({"x": call}, f"{name}-{protocol}.pt", pickle_protocol=protocol)
    loop, doubling = [], [torch.ones(1).shape]
    loop.append(loop)
    unusable = {
        "sparse": torch.eye(2).to_sparse(),
        "meta": torch.ones(2, device="meta"),
        "vast": torch.ones(1).expand(1 << 20, 1 << 20),
        "complex": torch.ones(2, dtype=torch.complex64),
    }
    torch.save({**unusable, "loop": loop}, "unusable.pt")
    for _ in range(10):
        doubling = [doubling] * 8
    torch.save(doubling, "doubling.pt")
    torch.save({"x": torch.full((4,), 1.5)}, "flipped.pt")
    flipped = pathlib.Path("flipped.pt")
    flipped.write_bytes(flipped.read_bytes().replace(b"\0\0\xc0\x3f", b"\0\0\xc0\x40", 1))


if __name__ == "__main__":
    torch.manual_seed(0)
    for scene in (views_and_formats, norms, reductions, attention, refused):
        scene()
