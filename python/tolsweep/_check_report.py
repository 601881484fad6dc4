"""Why a check failed, in words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._assertion import in_python
from ._judge import Judgement

_REASONS = {
    "past-bound": "an error exceeds the worst case of rounding",
    "past-sigma": "an error is larger than rounding usually makes",
    "biased": "the errors lean one way",
    "far-off": "it is far from the reference, and has no bound to blame it by",
}


def _number(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, (int, float)) else str(value)


def _fault(output: Mapping[str, Any]) -> list[str]:
    reason = _REASONS.get(output["reason"], output["reason"])
    lines = [f"{output['name']} is {output['verdict']}: {reason}."]
    if worst := output["worst"]:
        place = worst["place"] or ""
        lines.append(
            f"  {output['name']}{place} is {_number(worst['actual'])}, "
            f"not {_number(worst['reference'])}."
        )
        if output["verdict"] == "bug" and worst["bound"] is not None:
            lines[-1] += f" Rounding inside the kernel adds at most {worst['bound']:.3g}."
        elif output["verdict"] == "suspect" and worst["sigma"] is not None:
            lines[-1] += f" Rounding inside the kernel usually adds under {6 * worst['sigma']:.3g}."
    if output["where"] and output["elements"] > 1:
        wrong = output["where"]["elements"]
        lines.append(f"  {wrong:,} of {output['elements']:,} are wrong, {output['where']['text']}.")
    return lines


def report(judgement: Judgement) -> str:
    outputs = judgement.details["outputs"]
    failed = [
        output
        for output in outputs
        if output["verdict"] in ("bug", "suspect") or output["reason"] == "far-off"
    ]
    lines = [f"{judgement.verdict} in {', '.join(output['name'] for output in failed)}."]
    lines += [
        f"But {excuse['cause']} would explain it. "
        f"If that is meant, add {in_python(excuse['flags'])}"
        for excuse in judgement.details["undeclared"]
    ]
    lines += ["", *(line for output in failed for line in _fault(output))]
    lines += [f"{one['name']} is {one['verdict']}." for one in outputs if one not in failed]
    lines += [f"Note: {note}." for note in judgement.details["notes"]]
    return "\n".join(lines)
