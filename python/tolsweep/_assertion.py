"""The assertion for tests, which needs no tolerance."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
import sysconfig
import tempfile
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ._command import FINDING, FINE, UNFINISHED, Error, StrPath, command, run
from ._judge import Case, Judgement, Precision

DEFAULT_ALLOWED = ("imprecise", "unjudged")
_VERDICTS = ("imprecise", "suspect", "unjudged")


class UnjudgedWarning(UserWarning):
    """Part of an output has no bound, so the assertion passed without checking it."""


class ImpreciseWarning(UserWarning):
    """The logic is right, but the kernel rounds more often than a good fused kernel does."""


_ROUNDINGS = {
    "rounded-steps": "its steps",
    "rounded-statistics": "a mean or an rstd",
    "rounded-sums": "a sum, or a few partial sums,",
}


def _imprecision(op: str, output: Mapping[str, Any]) -> str:
    return (
        f"{op}: {output['name']} is imprecise. The kernel rounds {_ROUNDINGS[output['reason']]} to "
        f"the storage dtype, for a typical error of {output['typical_ulps'] or 0:.2g} ulp, where "
        'one rounding makes 0.29. Pass precision="eager" to accept that, or precision="fused" to '
        "fail."
    )


def warnings_of(op: str, judgement: Judgement) -> dict[str, UserWarning]:
    """By the verdict that must be allowed. One output's verdict must not hide another's."""
    outputs = judgement.details["outputs"]
    found: dict[str, UserWarning] = {}
    if unjudged := sum(
        o["element_verdicts"]["unjudged"] for o in outputs if o["verdict"] != "imprecise"
    ):
        message = f"{op}: {unjudged} elements have no bound on these inputs, and pass unchecked"
        found["unjudged"] = UnjudgedWarning(message)
    if imprecise := [output for output in outputs if output["verdict"] == "imprecise"]:
        found["imprecise"] = ImpreciseWarning(_imprecision(op, imprecise[0]))
    return found


def in_python(advice: str) -> str:
    """The command's advice, with `precision=` for its flag."""
    advice = re.sub(r"--precision (fused|eager)\b", r'precision="\1"', advice)
    return re.sub(r"--precision (\w+)=(\S+)", r'precision={"\1": "\2"}', advice)


def passes(op: str, judgement: Judgement, allowed: Collection[str]) -> bool:
    is_far_off = any(output.reason == "far-off" for output in judgement.outputs.values())
    return {judgement.verdict, *warnings_of(op, judgement)} <= {"ok", *allowed} and not is_far_off


def _case_folder(folder: StrPath | None) -> Path:
    chosen = Path(folder or os.environ.get("TOLSWEEP_CASE_FOLDER") or "tolsweep-cases").absolute()
    chosen.mkdir(parents=True, exist_ok=True)
    return chosen


def case_path(op: str, contents: bytes, ending: str, folder: StrPath | None = None) -> Path:
    """Named by the test and the contents, so that one failure never overwrites another."""
    test = os.environ.get("PYTEST_CURRENT_TEST", op).rpartition("::")[2].removesuffix(" (call)")
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", test).strip("-")[:80]
    digest = hashlib.blake2b(contents, digest_size=4).hexdigest()
    return _case_folder(folder) / f"{stem}-{digest}{ending}"


def _save(case: Case, op: str, folder: StrPath | None) -> Path:
    with tempfile.TemporaryDirectory(dir=_case_folder(folder)) as scratch:
        contents = case.save(Path(scratch) / "case").read_bytes()
    return case.save(case_path(op, contents, ".safetensors", folder))


def _line(*words: str) -> str:
    on_path = shutil.which("tolsweep")
    ours = (command(), os.path.join(sysconfig.get_path("scripts"), "tolsweep"))
    is_ours = on_path is not None and os.path.realpath(on_path) in map(os.path.realpath, ours)
    return shlex.join(["tolsweep" if is_ours else command(), *words])


def _other_readings(judgement: Judgement, report: str) -> str:
    """The saved case states every option, so its report cannot tell of one that was left out."""
    lines = [
        f"\nNote that {excuse['cause']} would explain it. If that is meant, add to `options`: "
        + excuse["flags"].removeprefix("--option ")
        for excuse in judgement.details["undeclared"]
        if excuse["flags"].startswith("--option ") and excuse["cause"] not in report
    ]
    return "".join(lines)


def _report(case: Case, op: str, folder: StrPath | None, kernel: str | None, explain: bool) -> str:
    path = str(_save(case, op, folder))
    config = ["--config", case.config] if case.config else []
    judging = ["judge", path, *config, *(["--explain"] if explain and not config else [])]
    report = run(judging, answers=(FINE, FINDING, UNFINISHED))  # the last, for a far-off output
    return (
        f"{report.rstrip()}\n\n"
        f"The case is saved. To judge these outputs again:\n  {_line(*judging)}\n"
        f"To run a kernel on these inputs:\n"
        f"  {_line('replay', path, *config, '--kernel', kernel or 'torch:FILE.py:FUNCTION')}"
    )


def assert_correct(
    op: str,
    inputs: Mapping[str, Any],
    outputs: Any,
    *,
    options: Mapping[str, object] | None = None,
    precision: Precision | None = None,
    config: StrPath | None = None,
    allow: Collection[str] = DEFAULT_ALLOWED,
    kernel: str | None = None,
    folder: StrPath | None = None,
    explain: bool = True,
) -> Judgement:
    """Fails unless the outputs differ from the exact answer by no more than rounding makes.

    The first six arguments are `judge`'s. `allow` lists which of "imprecise", "suspect" and
    "unjudged" pass; an output that is far from the answer never does.

    A failure is explained, and its case is saved in `folder`, else $TOLSWEEP_CASE_FOLDER,
    else ./tolsweep-cases. `kernel` is the name to put in the line that replays it.
    """
    __tracebackhide__ = True
    allowed = {allow} if isinstance(allow, str) else set(allow)
    if not allowed.issubset(_VERDICTS):
        raise Error(f"allow takes only {', '.join(_VERDICTS)}, not {sorted(allowed)}")
    case = Case(op, inputs, outputs, options, precision, config)
    judgement = case.judge()
    if judgement.verdict == "unsupported":
        raise Error(f"the reference of {op} declined this case, so nothing was checked")
    allowed |= {"imprecise"} if "suspect" in allowed else set()  # it is the milder of the two
    if passes(op, judgement, allowed):
        for warning in warnings_of(op, judgement).values():
            warnings.warn(warning, stacklevel=2)
        return judgement
    try:
        report = _report(case, op, folder, kernel, explain)
    except (OSError, Error) as error:
        lines = [judgement.verdict, *map(str, judgement.outputs.values())]
        report = "\n".join([*lines, f"The case could not be saved or explained: {error}"])
    advice, gap, evidence = report.partition("\n\n")
    headline, _, rest = f"{in_python(advice)}{gap}{evidence}".partition("\n")
    raise AssertionError(f"{op}: {headline}{_other_readings(judgement, report)}\n{rest}")
