"""Captures the calls that a PyTorch model makes, and writes the config that sweeps them."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ._command import Error, StrPath, prefix
from ._sample import Sample


def _yaml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)  # YAML has no surrogate pairs


def _config_text(samples: Sequence[Sample], about: str | None, kernels: Sequence[str]) -> str:
    lines = ["# Written by tolsweep.capture. Add your own kernels to any suite.", "suites:"]
    for sample in samples:
        source = f"{about}: {sample.about()}" if about else sample.about()
        lines += [
            f"  - op: {sample.op}",
            f"    kernels: {_yaml(list(kernels))}",
            f"    captures: {{files: {sample.op}, about: {_yaml(source)}}}",
        ]
    return "\n".join(lines) + "\n"


def _choose_ops(ops: Sequence[str] | None) -> list[str]:
    from ._capture_ops import ATEN, BACKWARD, FUNCTIONAL

    known = sorted({row[0] for table in (ATEN, FUNCTIONAL, BACKWARD) for row in table.values()})
    chosen = known if ops is None else [ops] if isinstance(ops, str) else list(ops)
    for op in chosen:
        if op not in known:
            raise Error(f'cannot capture "{op}"; expected one of: {", ".join(known)}')
    return chosen


def _claim(folder: StrPath) -> Path:
    path = Path(os.path.abspath(folder))
    path.mkdir(parents=True, exist_ok=True)
    if any(path.iterdir()):
        raise Error(f"{path} is not empty, and a run may need its files; capture into a new folder")
    return path


def _write_new(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise Error(
            f"{path} appeared during the capture, so it will not be replaced. The calls are "
            f"saved, and this config sweeps them:\n{text}"
        ) from None


@contextmanager
def capture(
    folder: StrPath,
    *,
    about: str | None = None,
    ops: Sequence[str] | None = None,
    kernels: Sequence[str] = ("torch",),
    max_calls: int = 400,
    max_call_bytes: int = 16 << 20,
    seed: int = 0,
) -> Iterator[Path]:
    """Samples PyTorch's calls of tolsweep's ops inside the block, forward and backward.

    Each op gets a folder of up to `max_calls` case files, drawn at random from its distinct calls
    whose inputs fit `max_call_bytes`. The block is given the path of a config that sweeps `kernels`
    over them, which is written when it ends. `about` names the model and the data in each promise.
    """
    from ._capture_modes import Functions, Kernels  # these import torch

    if max_calls < 1:
        raise Error(f"max_calls must be at least 1, not {max_calls}")
    prefix()  # fails now, and not in the middle of a model, if the library is missing
    chosen = _choose_ops(ops)
    path = _claim(folder)
    samples = {op: Sample(op, path / op, max_calls, max_call_bytes, seed) for op in chosen}
    watched = dict(samples)
    try:
        with Functions(watched), Kernels(watched):
            yield path / "sweep.yaml"
    finally:
        watched.clear()  # a backward hook can outlive the block
    for sample in samples.values():
        if sample.left_out and not sample.kept:
            warnings.warn(f"no call of {sample.op} was captured: {sample.about()}", stacklevel=3)
    filled = [sample for sample in samples.values() if sample.kept]
    if not filled:
        raise Error("nothing was captured: the block made no eager PyTorch call of these ops")
    kernels = [kernels] if isinstance(kernels, str) else kernels
    _write_new(path / "sweep.yaml", _config_text(filled, about, kernels))
