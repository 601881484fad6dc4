"""Tests for `tolsweep pytest`. The second is flaky only if each trial reseeds the device."""

import os

import torch


def normal() -> torch.Tensor:
    torch.manual_seed(0)
    return torch.randn(256, device=os.environ["TOLSWEEP_CHECKED_DEVICE"])


def test_sound() -> None:
    x = normal()
    torch.testing.assert_close(x.half().float(), x, atol=1e-5, rtol=1e-3)


def test_flaky() -> None:
    x = normal()
    # The largest of 256 normal magnitudes is above 3 in half of all draws.
    torch.testing.assert_close(x.clamp(-2.9, 2.9), x, atol=0.1, rtol=0)
