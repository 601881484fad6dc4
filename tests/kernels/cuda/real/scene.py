"""The Python package on a card's tensors. test_real_card.py runs this where there is torch."""

import sys
from pathlib import Path

import tolsweep
import torch
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

sys.path.insert(0, str(Path(__file__).resolve().parents[3] / "python"))
from capture_scenes import Tiny

BACK_ENDS = {
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
    "cudnn": SDPBackend.CUDNN_ATTENTION,
}


def judge():
    a, b = torch.randn(2, 96, 96, dtype=torch.bfloat16)
    tolsweep.assert_correct("matmul", {"a": a, "b": b.T}, a @ b.T)
    try:
        tolsweep.assert_correct("matmul", {"a": a, "b": b.T}, a[:, 1:] @ b.T[1:])
    except AssertionError:
        return
    sys.exit("a product that lacks a term passed")


def capture_model():
    tiny, batch = Tiny(), (torch.randn(3, 6, 16), torch.randint(11, (3, 6)))
    with tolsweep.capture("model"):
        tiny(*batch).backward()


def capture_attention():
    qkv = [torch.randn(1, 2, 128, 64, dtype=torch.float16, requires_grad=True) for _ in "qkv"]
    for name, back_end in BACK_ENDS.items():
        with tolsweep.capture(name, kernels=[f"torch+{name}", "fused"]), sdpa_kernel(back_end):
            out = F.scaled_dot_product_attention(*qkv, is_causal=True)
            out.backward(torch.randn_like(out))


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_default_device("cuda")
    globals()[sys.argv[1]]()
