"""Each op as models write it: plain PyTorch in the storage dtype, with autograd for gradients."""

import torch


def gradients(forward, upstream, **inputs):
    leaves = {name: value.detach().requires_grad_() for name, value in inputs.items()}
    found = torch.autograd.grad(forward(**leaves), list(leaves.values()), upstream)
    return {f"d{name}": value for name, value in zip(leaves, found, strict=True)}


def rms_norm__cast_first(x, weight, eps):
    wide = x.float()
    return weight * (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps)).to(x.dtype)


def rms_norm(x, weight, eps):
    return x / (x.square().mean(-1, keepdim=True) + eps).sqrt() * weight


def rms_norm_backward(dy, x, weight, eps):
    return gradients(lambda **given: rms_norm__cast_first(**given, eps=eps), dy, x=x, weight=weight)


def layer_norm(x, weight, bias, eps):
    centred = x - x.mean(-1, keepdim=True)
    return centred * torch.rsqrt(centred.square().mean(-1, keepdim=True) + eps) * weight + bias


def layer_norm_backward(dy, x, weight, eps):
    inputs = {"x": x, "weight": weight, "bias": torch.zeros_like(weight)}
    return gradients(lambda **given: layer_norm(**given, eps=eps), dy, **inputs)


def var_mean(x, correction):
    mean = x.mean(-1, keepdim=True)
    return (x - mean).square().sum(-1) / (x.shape[-1] - correction), mean[:, 0]


def sum(x):
    return torch.stack([part.sum(-1) for part in x.chunk(4, -1)]).sum(0)


def softmax(x):
    e = (x - x.amax(-1, keepdim=True)).exp()
    return e / e.sum(-1, keepdim=True)


def log_softmax(x):
    return x - x.logsumexp(-1, keepdim=True)


def softmax_backward(dy, y):
    return y * (dy - (dy * y).sum(-1, keepdim=True))


def matmul(a, b):
    total = 0
    for part in torch.arange(a.shape[-1]).chunk(4):
        total = total + a[..., part] @ b[..., part, :]
    return total


def sdpa(q, k, v, scale):
    k, v = (side.repeat_interleave(q.shape[1] // k.shape[1], 1) for side in (k, v))
    return (q @ k.transpose(-1, -2) * scale).softmax(-1) @ v


def sdpa_backward(dout, q, k, v, scale):
    return gradients(lambda **given: sdpa(**given, scale=scale), dout, q=q, k=k, v=v)
