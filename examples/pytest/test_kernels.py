"""Kernel tests with no tolerance to choose.

PYTHONPATH=PREFIX/lib/tolsweep/python pytest test_kernels.py
"""

from pathlib import Path

import pytest
import tolsweep
import torch

CUSTOM_OPS = Path(__file__).parent.parent / "custom-ops" / "swiglu.yaml"


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("cols", [7, 4096])
def test_layer_norm(dtype, cols):
    torch.manual_seed(0)
    x, weight = torch.randn(2, 8, cols, dtype=dtype), torch.randn(cols, dtype=dtype)
    y = torch.nn.functional.layer_norm(x, [cols], weight, eps=1e-6)
    tolsweep.assert_correct("layer_norm", {"x": x, "weight": weight}, y, options={"eps": 1e-6})


def test_swiglu():
    torch.manual_seed(0)
    gate, up = torch.randn(2, 4, 16, 256, dtype=torch.bfloat16)
    y = (torch.nn.functional.silu(gate.float()) * up).bfloat16()
    tolsweep.assert_correct("swiglu", {"gate": gate, "up": up}, y, config=CUSTOM_OPS)


@pytest.mark.xfail(raises=AssertionError, strict=True, reason="remove this line to see a failure")
def test_layer_norm_with_a_one_pass_variance():
    torch.manual_seed(0)
    x = 300 + torch.randn(8, 64)
    mean = x.mean(-1, keepdim=True)
    variance = (x * x).mean(-1, keepdim=True) - mean * mean
    tolsweep.assert_correct("layer_norm", {"x": x}, (x - mean) / (variance + 1e-5).sqrt())
