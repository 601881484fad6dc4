#!/usr/bin/env python3
"""Writes the inputs of the batch-norm backward in pytorch/pytorch#116092 as a case file.

scripts/make_two_sample_case.py two-sample.safetensors
tolsweep replay two-sample.safetensors --kernel unfused --against fused --rule decomp
"""

import argparse
import json
import struct
from pathlib import Path

TENSORS = {
    "mean": ("F32", [1], [-2.85546875]),
    "rstd": ("F32", [1], [float.fromhex("0x1.805fdp-1")]),
    "dy": ("BF16", [2, 1], [-0.546875, 0.78125]),
    "x": ("BF16", [2, 1], [-1.5234375, -4.1875]),
    "weight": ("BF16", [1], [8.8125]),
}


def contents() -> bytes:
    header: dict[str, object] = {"__metadata__": {"op": "batch_norm_backward"}}
    data = b""
    for name, (dtype, shape, values) in TENSORS.items():
        begin = len(data)
        for value in values:
            # A bf16 is the upper half of an f32, and these values have no lower half.
            data += struct.pack("<f", value)[2 if dtype == "BF16" else 0 :]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [begin, len(data)]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text + data


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path, help="the case file to write")
    path = parser.parse_args().file
    try:
        path.write_bytes(contents())
    except OSError as error:
        parser.error(f"cannot write {path}: {error.strerror}")


if __name__ == "__main__":
    main()
