"""Reads what a sweep found. The command does the work."""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._command import Error, StrPath, ask, command, failure, flag_words, word

if TYPE_CHECKING:
    import pandas
    from numpy.typing import NDArray

_COUNTS = re.compile(
    r"dim_.*|.*index|.*elements|nonfinite|unmatched|flags|line|trial|rule\d+_mismatches"
)
_HASHES = ("input_hash", "output_hash")
_TEXTS = re.compile(r"reason|message|replay|params|rule\d+")  # which may be missing from every row


@dataclass(frozen=True)
class Recommendation:
    """With `confidence`, a fresh case fails this tolerance with probability at most `rate`."""

    suite: str
    kernel: str
    dtype: str
    output: str | None
    """This and the next three are None unless `by` or `across` splits the cases by them."""
    size: str | None
    device: str | None
    params: str | None
    rule: str
    atol: float
    """0 where the rule has none, as is `rtol`. A `factor` or a `limit` is in `details`."""
    rtol: float
    rate: float
    confidence: float
    cases: int
    verdicts: dict[str, int]
    """Of those cases. A tolerance from cases that hold a `bug` may be wide enough to hide it."""
    details: dict[str, Any] = field(repr=False)
    """All that `tolsweep recommend --json` says of it."""


def _column(name: str, values: list[Any]) -> NDArray[Any]:
    import numpy

    kinds = set(map(type, values))
    if name in _HASHES:
        return numpy.array([int(value or "0", 16) for value in values], numpy.uint64)
    if str in kinds or _TEXTS.fullmatch(name):
        return numpy.array(["" if value is None else value for value in values], object)
    is_whole = kinds == {bool} or (kinds == {int} and _COUNTS.fullmatch(name))
    return numpy.array(values, None if is_whole else numpy.float64)


@dataclass(frozen=True)
class Run:
    """A run.h5, finished or not. Keyword arguments are flags: `dtype="bf16"`, `by="output"`."""

    path: Path

    def summary(self, **flags: object) -> dict[str, Any]:
        """All that `tolsweep summary --json` prints."""
        return ask("summary", [self.path], flags)

    def recommend(
        self, rate: float | None = None, confidence: float | None = None, **flags: object
    ) -> list[Recommendation]:
        """One for each group that has a tolerance.

        Raises Error when the run has too few cases for `rate`, and says how many it needs.
        """
        answer = ask("recommend", [self.path], {"rate": rate, "confidence": confidence, **flags})
        if "assertions" in answer:
            raise Error('this is a run of pytest: each of summary()["assertions"] has its advice')
        names = [name for name in Recommendation.__dataclass_fields__ if name != "details"]
        return [
            Recommendation(**{name: row[name] for name in names}, details=row)
            for row in answer["recommendations"]
        ]

    def audit(self, **flags: object) -> dict[str, Any]:
        """All that `tolsweep audit --json` prints: `run.audit(atol=1e-3, rtol=1e-3)`."""
        return ask("audit", [self.path], flags)

    def diff(self, later: Run | None = None, /, **flags: object) -> dict[str, Any]:
        """All that `tolsweep diff --json` prints, from this run to a later one, or within it."""
        return ask("diff", [self.path, *([later.path] if later else [])], flags)

    def report(self, output: StrPath, **flags: object) -> Path:
        """Writes the HTML page."""
        return Path(ask("report", [self.path], {"output": output, **flags})["output"])

    def rows(self, **flags: object) -> Iterator[dict[str, Any]]:
        """A dict for each case, kernel and output, as `tolsweep export` gives them."""
        words = [command(), "export", "--format=jsonl", *flag_words(flags), "--", word(self.path)]
        with tempfile.TemporaryFile() as errors:
            with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=errors) as export:
                assert export.stdout is not None
                yield from map(json.loads, export.stdout)
            if export.returncode:
                errors.seek(0)
                raise failure(errors.read().decode(errors="replace"), export.returncode)

    def columns(self, *names: str, **flags: object) -> dict[str, NDArray[Any]]:
        """The rows as numpy arrays: all columns, or those named. A missing number is NaN."""
        lists: dict[str, list[Any]] = {}
        for row in self.rows(**flags):
            for name in names or row:
                if name not in row:
                    raise Error(f'there is no column "{name}"; expected one of: {", ".join(row)}')
                lists.setdefault(name, []).append(row[name])
        return {name: _column(name, values) for name, values in lists.items()}

    def dataframe(self, *names: str, **flags: object) -> pandas.DataFrame:
        import pandas

        return pandas.DataFrame(self.columns(*names, **flags))


def load(path: StrPath) -> Run:
    """A run that a sweep has written, or is still writing."""
    whole = Path(os.path.abspath(path))
    if not whole.exists() and not whole.with_name(f"{whole.name}.journal").exists():
        raise Error(f"there is no run {whole}")
    return Run(whole)
