"""Prints what this Python offers the hardware check, a word to a line.

usage: probe.py DEVICE
"""

import importlib.util
import sys


def offers(device: str) -> list[str]:
    words = [name for name in ("pytest", "triton") if importlib.util.find_spec(name)]
    if not importlib.util.find_spec("torch"):
        return words
    import torch

    if device == "cpu":
        return [*words, "torch"]
    if not torch.cuda.is_available():
        return words
    has_fp8 = torch.cuda.get_device_capability() >= (8, 9)
    card = f"card=GPU-{torch.cuda.get_device_properties(0).uuid}"
    return [*words, "torch", card, *(["fp8"] if has_fp8 else [])]


print(*offers(sys.argv[1]), sep="\n")
