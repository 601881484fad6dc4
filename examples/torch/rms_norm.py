"""An RMS norm in PyTorch, with its gradients by autograd."""

import torch


def forward(x, weight, eps):
    wide = x.float()
    y = wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps)
    return (y * weight).to(x.dtype)


def backward(dy, x, weight, eps):
    """It takes no rstd, so its suite says `saved: recomputed`."""
    x.requires_grad_()
    weight.requires_grad_()
    return torch.autograd.grad(forward(x, weight, eps), (x, weight), dy)
