"""Writes and reads case files with numpy alone, and so independently of tolsweep's own code."""

import json
import struct

import numpy as np

DTYPES = {"F32": "<f4", "F16": "<f2", "F64": "<f8", "I64": "<i8", "I32": "<i4", "BOOL": "?"}


class Bf16:
    """Marks an array that is to be stored as bf16."""

    def __init__(self, values):
        self.values = to_bf16(values)


def to_bf16(values):
    """The nearest bf16 values, held as f32."""
    bits = np.array(values, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).astype(np.uint32).view(np.float32)


def encode(tensor):
    if isinstance(tensor, Bf16):
        halves = (tensor.values.view(np.uint32) >> 16).astype("<u2")
        return "BF16", halves.shape, halves.tobytes()
    name = next(name for name, dtype in DTYPES.items() if np.dtype(dtype) == tensor.dtype)
    return name, tensor.shape, tensor.tobytes()


def save(tool, tensors, metadata, name="case.safetensors"):
    header, data = {"__metadata__": metadata}, b""
    for key, tensor in tensors.items():
        dtype, shape, raw = encode(tensor)
        offsets = [len(data), len(data) + len(raw)]
        header[key] = {"dtype": dtype, "shape": shape, "data_offsets": offsets}
        data += raw
    text = json.dumps(header).encode()
    (tool.folder / name).write_bytes(struct.pack("<Q", len(text)) + text + data)
    return name


def load(path):
    """The tensors, with bf16 widened to f32, and the metadata."""
    contents = path.read_bytes()
    (length,) = struct.unpack_from("<Q", contents)
    header = json.loads(contents[8 : 8 + length])
    metadata = header.pop("__metadata__")
    tensors = {}
    for key, entry in header.items():
        raw = contents[8 + length :][slice(*entry["data_offsets"])]
        if entry["dtype"] == "BF16":
            values = (np.frombuffer(raw, "<u2").astype(np.uint32) << 16).view(np.float32)
        else:
            values = np.frombuffer(raw, DTYPES[entry["dtype"]])
        tensors[key] = values.reshape(entry["shape"])
    return tensors, metadata


def normal(*shape, seed=1):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def output_named(answer, name):
    return next(output for output in answer["outputs"] if output["name"] == name)
