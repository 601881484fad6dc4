"""Loads what torch.save wrote, zipped or in the legacy format, with weights_only=True."""

from __future__ import annotations

import io
import pickle
import re
import sys
import zipfile
from typing import Any

import torch

from .contents import Contents, Refusal
from .flatten import flatten
from .pickles import as_protocol_2, global_names
from .placeholder import placeholder_for

# Earlier releases can be made to run code in spite of weights_only: CVE-2025-32434 before 2.6,
# and CVE-2026-24747 before this one.
_OLDEST_SAFE = (2, 10)
# A magic number, a version, facts about the system, the object, and the keys of its storages.
_LEGACY_PICKLES = 5


def _check_version() -> None:
    if tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) < _OLDEST_SAFE:
        raise Refusal(
            f"{sys.executable} has torch {torch.__version__}, in which a crafted file can run code "
            f"even with weights_only; set TOLSWEEP_PYTHON to an interpreter with torch "
            f"{'.'.join(map(str, _OLDEST_SAFE))} or later, or save as safetensors"
        )


def _check_sums(archive: zipfile.ZipFile) -> None:
    """torch.load checks none, and a damaged value would be judged as the kernel's error. A sum of 0
    is what torch.save writes when it is told to skip them."""
    for entry in archive.infolist():
        with archive.open(entry) as stream:
            while entry.CRC and stream.read(1 << 24):
                pass


def _prepare_zip(data: bytes, archive: zipfile.ZipFile) -> tuple[bytes, set[str]]:
    _check_sums(archive)
    name = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
    original = archive.read(name)
    pickled, _ = as_protocol_2(original)
    if pickled != original:
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as rewritten:
            for entry in archive.namelist():
                rewritten.writestr(entry, pickled if entry == name else archive.read(entry))
        data = copy.getvalue()
    return data, global_names(pickled)


def _prepare_legacy(data: bytes) -> tuple[bytes, set[str]]:
    pickles, end = [], 0
    for _ in range(_LEGACY_PICKLES):
        pickled, end = as_protocol_2(data, end)
        pickles.append(pickled)
    return b"".join([*pickles, data[end:]]), set().union(*map(global_names, pickles))


def _load(data: bytes, names: set[str]) -> Any:
    """torch looks in its own list first, so only the names that it would refuse are replaced."""
    try:
        with torch.serialization.safe_globals([(placeholder_for(name), name) for name in names]):
            return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        # torch's own message advises weights_only=False, and keeps the cause as its context.
        cause = str(error.__context__ or error).partition(". Please")[0]
        raise Refusal(
            f"torch.load(weights_only=True) refuses it ({cause:.300}), and "
            "tolsweep never runs a file's code; save a plain dict of tensors, numbers and strings"
        ) from None


def read_pt(data: bytes, archive: zipfile.ZipFile | None, contents: Contents) -> None:
    _check_version()
    if archive and any(name.endswith("/constants.pkl") for name in archive.namelist()):
        raise Refusal("it is a TorchScript program; use torch.save on a dict of tensors")
    flatten(_load(*(_prepare_zip(data, archive) if archive else _prepare_legacy(data))), contents)
