"""A bounded random sample of one op's distinct calls, kept as case files."""

from __future__ import annotations

import ctypes
import hashlib
import threading
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._command import Error
from ._judge import Case

_ALIGNMENT = 64  # in elements: no kernel cares about more of an offset than this


def _bytes_of(tensor: Any) -> int:
    return int(tensor.numel() * tensor.element_size())


class Sample:
    """Keeps the calls whose hashes are lowest. So every distinct call has the same chance, however
    often it is made and whenever it comes, and no tensor stays in memory."""

    def __init__(self, op: str, folder: Path, most_calls: int, most_bytes: int, seed: int) -> None:
        self.op = op
        self.folder = folder
        self.most_calls = most_calls
        self.most_bytes = most_bytes
        self.seed = seed
        self.seen: set[str] = set()
        self.kept: set[str] = set()
        self.left_out: Counter[str] = Counter()  # by the reason
        self._lock = threading.Lock()  # each card's backward pass has its own thread

    def offer(self, inputs: Mapping[str, Any], options: Mapping[str, object]) -> None:
        inputs = {name: tensor for name, tensor in inputs.items() if tensor is not None}
        if sum(map(_bytes_of, inputs.values())) > self.most_bytes:
            self.left_out[f"over {self.most_bytes / 2**20:g} MiB"] += 1
            return
        offsets = {f"offset.{name}": t.storage_offset() % _ALIGNMENT for name, t in inputs.items()}
        case = Case(self.op, inputs, None, {**options, **offsets}, None, None)
        key = self._key(case)
        with self._lock:
            if key not in self.seen:
                self._consider(key, case)

    def _key(self, case: Case) -> str:
        digest = hashlib.sha256(repr((self.seed, case.words)).encode())
        for name, _, tensor in case.operands:
            digest.update(repr((name, tensor.dtype, tensor.shape, tensor.strides)).encode())
            digest.update((ctypes.c_char * _bytes_of(tensor.owner)).from_address(tensor.address))
        return digest.hexdigest()[:16]

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    def _consider(self, key: str, case: Case) -> None:
        if len(self.kept) < self.most_calls or key < max(self.kept):
            self.folder.mkdir(exist_ok=True)
            try:
                case.save(self._path(key))
            except Error as refusal:
                self.left_out[f"that could not be saved ({refusal})"] += 1
                return
            self.kept.add(key)
        self.seen.add(key)
        if len(self.kept) > self.most_calls:
            highest = max(self.kept)
            self.kept.remove(highest)
            self._path(highest).unlink()

    def about(self) -> str:
        """What the sample was drawn from."""
        text = f"{len(self.kept):,} of {len(self.seen):,} seen"
        reasons = [f"{count:,} {reason}" for reason, count in self.left_out.most_common(5)]
        return f"{text}; left out: {', '.join(reasons)}" if reasons else text
