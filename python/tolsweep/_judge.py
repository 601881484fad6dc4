"""Judges tensors in memory, and saves them as a case file."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Union

from ._command import Error, StrPath, flag_words, word
from ._library import INPUT, Operand, session
from ._tensors import dense

Precision = Union[str, Mapping[str, object]]  # "fused", "eager", or keys and their values


@dataclass(frozen=True)
class OutputJudgement:
    name: str
    verdict: str
    reason: str | None
    max_abs_err: float | None
    """Over the elements that are finite, here and in the reference."""
    nonfinite: int
    """The elements that differ from the reference by a NaN or an infinity."""
    score: float | None
    """The largest error beyond the output's own rounding, in sigmas. None when it is infinite."""
    rules: list[dict[str, Any]] = field(repr=False)


@dataclass(frozen=True)
class Judgement:
    verdict: str
    """The worst of the outputs': "ok", "imprecise", "suspect", "bug" or "unjudged"; or
    "unsupported" where a custom op's reference declines the case."""
    outputs: dict[str, OutputJudgement]
    details: dict[str, Any] = field(repr=False)
    """All that `tolsweep judge --json` prints."""


def judgement_of(details: dict[str, Any]) -> Judgement:
    fields = OutputJudgement.__dataclass_fields__
    outputs = {
        output["name"]: OutputJudgement(**{name: output[name] for name in fields})
        for output in details["outputs"]
    }
    return Judgement(details["verdict"], outputs, details)


def precision_words(precision: Precision | None) -> list[str]:
    if isinstance(precision, str):
        return [f"--precision={precision}"]
    stated = precision or {}
    return [
        f"--precision={key}={word(value)}" for key, value in stated.items() if value is not None
    ]


def _operands(inputs: Mapping[str, Any], outputs: Any) -> list[Operand]:
    if not isinstance(inputs, Mapping):
        raise Error('inputs are given by name, as in {"x": x}')
    given: list[tuple[str | None, int, Any]] = [(k, INPUT, v) for k, v in inputs.items()]
    if isinstance(outputs, Mapping):
        given += [(name, 0, value) for name, value in outputs.items()]
    else:
        ordered = outputs if isinstance(outputs, (tuple, list)) else [outputs]
        given += [(None, position, value) for position, value in enumerate(ordered)]
    return [Operand(name, at, dense(value)) for name, at, value in given if value is not None]


def _option_words(options: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """The keys and values that a dump of this dict would have. None is kept, since it need not mean
    the op's default."""
    for key, value in options.items():
        if isinstance(value, Mapping):
            yield from _option_words(value, f"{prefix}{key}.")
        else:
            plain = value.tolist() if hasattr(value, "tolist") else value
            yield f"{prefix}{key}", str(list(plain) if isinstance(plain, tuple) else plain)


class Case:
    """Tensors and settings, ready for the library."""

    def __init__(
        self,
        op: str,
        inputs: Mapping[str, Any],
        outputs: Any,
        options: Mapping[str, object] | None,
        precision: Precision | None,
        config: StrPath | None,
    ) -> None:
        self.operands = _operands(inputs, outputs)
        self.config = None if config is None else os.path.abspath(config)
        self.words = [f"--op={op}"]
        self.words += [f"--option={key}={value}" for key, value in _option_words(options or {})]
        self.words += precision_words(precision)

    def judge(self, more_words: Sequence[str] = ()) -> Judgement:
        with session(self.config) as library:
            answer = library.judge([*self.words, *more_words], self.operands)
        return judgement_of(json.loads(answer))

    def save(self, path: StrPath) -> Path:
        with session(self.config) as library:
            library.save(self.words, self.operands, os.fspath(path))
        return Path(path)


def judge(
    op: str,
    inputs: Mapping[str, Any],
    outputs: Any,
    *,
    options: Mapping[str, object] | None = None,
    precision: Precision | None = None,
    config: StrPath | None = None,
    rules: Sequence[str] = (),
    against: str | None = None,
    explain: bool = False,
) -> Judgement:
    """Tells whether a kernel's outputs differ from the exact answer by rounding or by a bug.

    Tensors are torch's, numpy's or JAX's, on any device. `outputs` is one tensor, a tuple in the
    op's order, or a dict; None stands for an operand that is absent. `config` is a file that
    declares `op`, if that is a custom one. The rest are the flags of `tolsweep judge`.
    """
    words = [f"--rule={rule}" for rule in ([rules] if isinstance(rules, str) else rules)]
    words += flag_words({"against": against, "explain": explain})
    return Case(op, inputs, outputs, options, precision, config).judge(words)


def save_case(
    path: StrPath,
    op: str,
    inputs: Mapping[str, Any],
    outputs: Any = None,
    *,
    options: Mapping[str, object] | None = None,
    precision: Precision | None = None,
    config: StrPath | None = None,
) -> Path:
    """Writes a case file for `tolsweep judge` and `tolsweep replay`, with the inputs' strides.

    It replaces only a case file that tolsweep wrote.
    """
    return Case(op, inputs, outputs, options, precision, config).save(path)
