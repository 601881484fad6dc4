"""A function for the steps that trace a reference. As a script, it tries `tolsweep.check`.

usage: attend.py DEVICE
"""

import sys

import tolsweep
import torch
import torch.nn.functional as F
from torch import Tensor


def reference(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """On a card, PyTorch takes other paths for this norm and this softmax than on a CPU."""
    scores = F.rms_norm(q, q.shape[-1:], eps=1e-6) @ k.T / 8
    return scores.softmax(-1, dtype=torch.float32).to(v.dtype) @ v


def kernel(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return reference(q.float(), k.float(), v.float()).to(v.dtype)


def drops_a_key(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return kernel(q, k[:-1], v[:-1])


def make_inputs(tokens: int, width: int, dtype: torch.dtype, device: str) -> list[Tensor]:
    return [torch.randn(tokens, width, dtype=dtype, device=device).requires_grad_() for _ in "qkv"]


if __name__ == "__main__":
    torch.manual_seed(0)
    inputs = make_inputs(33, 64, torch.float16, sys.argv[1])
    right, wrong = (
        tolsweep.check(one, reference, inputs, raise_exception=False).verdict
        for one in (kernel, drops_a_key)
    )
    print(f"a right kernel is {right}, and a wrong one {wrong}")
    sys.exit((right, wrong) != ("ok", "bug"))
