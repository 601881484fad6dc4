#!/usr/bin/env python3
"""Writes a grouped-query attention backward case, built as in uxlfoundation/oneDNN#4814.

The inputs are small integers and powers of two, so every product is exact and only a kernel's own
roundings show. The values come from the seed: they are not those of the report. It needs numpy.

    scripts/make_gqa_case.py gqa.safetensors
    tolsweep replay gqa.safetensors --kernel fused+p-rounded --against unfused --rule benchdnn
"""

import argparse
import json
import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

BATCH, KV_HEADS, GROUP, LENGTH, HEAD_DIM = 2, 2, 8, 128, 64
SCALE = 0.25

Array = NDArray[np.float64]


def log_sum_exp(scores: Array) -> Array:
    """Along the last axis. A row with no key to see gets 0."""
    seen = np.isfinite(scores).any(axis=-1)
    lse = np.zeros(scores.shape[:-1])
    top = scores[seen].max(axis=-1)
    lse[seen] = top + np.log(np.exp(scores[seen] - top[:, None]).sum(axis=-1))
    return lse


def draw(seed: int) -> dict[str, Array]:
    random = np.random.default_rng(seed)
    q = random.integers(-4, 5, (BATCH, KV_HEADS * GROUP, LENGTH, HEAD_DIM)).astype(np.float64)
    k = random.integers(-2, 3, (BATCH, KV_HEADS, LENGTH, HEAD_DIM)).astype(np.float64)
    dout = np.array([0.25, 0.5, 1.0])[random.integers(0, 3, q.shape)]
    mask = np.triu(np.full((LENGTH, LENGTH), -np.inf), 1)
    mask[-1] = -np.inf
    lse = log_sum_exp(SCALE * q @ np.repeat(k, GROUP, axis=1).swapaxes(-1, -2) + mask)
    # As in that test, `out` is not the forward result.
    return {"lse": lse, "dout": dout, "q": q, "k": k, "v": k, "mask": mask, "out": dout}


def encode(values: Array, dtype: str) -> bytes:
    """BF16 keeps the upper half of each f32, which loses nothing of these values."""
    bits = values.astype("<f4").view("<u4")
    return bits.tobytes() if dtype == "F32" else (bits >> 16).astype("<u2").tobytes()


def write(path: Path, tensors: dict[str, Array]) -> None:
    header: dict[str, object] = {"__metadata__": {"op": "sdpa_backward", "scale": str(SCALE)}}
    data = b""
    for name, values in tensors.items():
        dtype = "F32" if name == "lse" else "BF16"
        begin = len(data)
        data += encode(values, dtype)
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": [begin, len(data)]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path, help="the case file to write")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.seed < 0:
        parser.error("--seed must be 0 or more")
    try:
        write(args.file, draw(args.seed))
    except OSError as error:
        parser.error(f"cannot write {args.file}: {error.strerror}")


if __name__ == "__main__":
    main()
