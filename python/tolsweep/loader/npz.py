"""Reads what numpy.savez wrote. An array of objects is a pickle, and is never loaded."""

from __future__ import annotations

import io
import pickletools
import zipfile
from typing import Any

import numpy

from .contents import Contents, Refusal

# How the pickle of an array ends when its only element is None, leaving aside the memo.
_ONLY_NONE = ["EMPTY_LIST", "NONE", "APPEND", "TUPLE", "BUILD", "STOP"]
_BOOKKEEPING = {"BINPUT", "LONG_BINPUT", "MEMOIZE", "FRAME"}
_LONGEST_PICKLE_OF_NONE = 1024


def add_array(contents: Contents, name: str, array: Any, dtype: str | None = None) -> None:
    """numpy has no codes for ml_dtypes' formats, and writes them as plain bytes. Only bf16 has
    two of those."""
    plain_bytes = array.dtype.kind == "V" and array.dtype.names is None
    dtype = dtype or ("bfloat16" if plain_bytes and array.itemsize == 2 else array.dtype.name)
    if array.dtype.kind in "US" and array.size == 1:
        contents.add_setting(name, array.astype(str).item())
    elif plain_bytes and array.itemsize == 1:
        contents.add_unusable(
            name,
            "numpy does not record which 8-bit format it has; save it as float32, and add "
            "--option dtypes.OPERAND=e4m3",
        )
    elif contents.accepts(name, dtype, array.nbytes):
        dense = numpy.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        contents.add_tensor(name, dtype, array.shape, dense.reshape(-1).view("u1").data)


def _is_none(pickled: bytes) -> bool:
    """Lists the pickle's instructions, and carries out none of them."""
    if len(pickled) > _LONGEST_PICKLE_OF_NONE:
        return False
    names = [op.name for op, _, _ in pickletools.genops(pickled) if op.name not in _BOOKKEEPING]
    return names[-len(_ONLY_NONE) :] == _ONLY_NONE


def _read_npy(contents: Contents, name: str, data: bytes) -> None:
    if not data.startswith(b"\x93NUMPY"):
        raise Refusal(f'array "{name:.100}" is damaged; save or copy the file again')
    width = 2 if data[6] == 1 else 4
    start = 8 + width + int.from_bytes(data[8 : 8 + width], "little")
    header = data[:start]
    if b"'descr': '|O'" in header and _is_none(data[start:]):
        contents.add_setting(name, None)
    elif b"'|O'" in header:
        contents.add_unusable(name, "it holds pickled Python objects, which tolsweep never loads")
    else:
        # numpy writes ml_dtypes' e5m2 with a code that it cannot read.
        is_e5m2 = b"'descr': '<f1'" in header
        stream = io.BytesIO(data.replace(b"'<f1'", b"'|u1'", 1) if is_e5m2 else data)
        array = numpy.load(stream, allow_pickle=False)
        add_array(contents, name, array, "float8_e5m2" if is_e5m2 else None)


def read_npz(archive: zipfile.ZipFile, contents: Contents) -> None:
    for entry in archive.namelist():
        if not entry.endswith(".npy"):
            raise Refusal(
                "expected an archive from numpy.savez or torch.save, "
                f'and found "{entry:.100}" in it'
            )
        _read_npy(contents, entry.removesuffix(".npy"), archive.read(entry))
