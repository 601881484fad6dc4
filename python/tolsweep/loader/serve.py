"""Answers one file after another, so that a library is imported only once.

A frame is its size as 8 little-endian bytes, and then its bytes. A request is a limit in bytes, in
the same 8, and a frame with the file. The answer is a frame of JSON, which has either `error` or
`unusable`. After `unusable` comes a frame with the safetensors.
"""

from __future__ import annotations

import ctypes
import io
import json
import os
import select
import sys
import threading
import warnings
import zipfile
from collections.abc import Sequence
from typing import BinaryIO

from .contents import DTYPES, Bytes, Contents, Refusal, printable

_SOCKET = 0


def _exit_on_hangup() -> None:
    """The command may be killed while the main thread is busy with a file."""
    poller = select.poll()
    poller.register(_SOCKET, select.POLLHUP)
    poller.poll()
    os._exit(0)


def _check_archive(archive: zipfile.ZipFile, limit: int) -> None:
    size = sum(entry.file_size for entry in archive.infolist())
    if size > limit:
        raise Refusal(f"it unpacks to {size:,} bytes, which is over the limit of {limit:,}")


def _load(data: bytes, contents: Contents) -> None:
    archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
    if archive:
        _check_archive(archive, contents.limit)
    if archive and not any(name.endswith("/data.pkl") for name in archive.namelist()):
        from .npz import read_npz

        read_npz(archive, contents)
    else:
        from .pt import read_pt

        read_pt(data, archive, contents)


def _explain(error: Exception) -> str:
    if isinstance(error, Refusal):
        return str(error)
    if isinstance(error, ImportError):
        return (
            f"reading it needs a library that {sys.executable} cannot import ({error}); install "
            "that, set TOLSWEEP_PYTHON to an interpreter that has it, or save as safetensors"
        )
    if isinstance(error, MemoryError):
        return "it is damaged, or too large for this machine's memory"
    return f"it is damaged ({type(error).__name__}: {error!s:.300}); save or copy it again"


def _send(stream: BinaryIO, parts: Sequence[Bytes]) -> None:
    stream.write(sum(map(len, parts)).to_bytes(8, "little"))
    stream.writelines(parts)
    stream.flush()


def _answer(requests: BinaryIO, answers: BinaryIO, limit: int) -> None:
    contents = Contents(limit)
    try:
        _load(requests.read(int.from_bytes(requests.read(8), "little")), contents)
    except Exception as error:  # a damaged file can make a library raise anything
        _send(answers, [json.dumps({"error": printable(_explain(error))}).encode()])
    else:
        _send(answers, [json.dumps({"unusable": contents.unusable}).encode()])
        _send(answers, contents.safetensors())


def serve(library_path: str) -> None:
    library = ctypes.CDLL(library_path)
    library.ts_python_dtypes.restype = ctypes.c_char_p
    DTYPES.update(line.split()[:2] for line in library.ts_python_dtypes().decode().splitlines())
    warnings.simplefilter("ignore")
    threading.Thread(target=_exit_on_hangup, daemon=True).start()
    with open(_SOCKET, "rb") as requests, open(_SOCKET, "wb", closefd=False) as answers:
        while limit := requests.read(8):
            _answer(requests, answers, int.from_bytes(limit, "little"))
