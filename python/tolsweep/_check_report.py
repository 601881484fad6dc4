"""Why a check failed, in words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._assertion import in_python
from ._judge import Judgement

_MATCH = " matches the reference with "


def _number(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, (int, float)) else str(value)


def _fault(output: Mapping[str, Any]) -> list[str]:
    lines = [f"{output['name']} is {output['verdict']}: {output['reason_text']}."]
    if worst := output["worst"]:
        place = worst["place"] or ""
        lines.append(
            f"  {output['name']}{place} is {_number(worst['actual'])}, "
            f"not {_number(worst['reference'])}."
        )
        if output["reason"] == "past-bound" and worst["bound"] is not None:
            lines[-1] += f" Rounding inside the kernel adds at most {worst['bound']:.3g}."
        elif output["verdict"] == "suspect" and worst["sigma"] is not None:
            lines[-1] += f" Rounding inside the kernel usually adds under {6 * worst['sigma']:.3g}."
    if output["where"] and output["elements"] > 1:
        wrong = output["where"]["elements"]
        lines.append(f"  {wrong:,} of {output['elements']:,} are wrong, {output['where']['text']}.")
    return lines


def _matches(notes: list[str]) -> list[str]:
    """One line for each changed step of the reference, however many outputs it reproduces."""
    outputs: dict[str, list[str]] = {}
    for name, _, step in (note.partition(_MATCH) for note in notes if _MATCH in note):
        outputs.setdefault(step, []).append(name)
    return [f"In {', '.join(names)}, the kernel{_MATCH}{step}." for step, names in outputs.items()]


def _excuse(excuse: Mapping[str, Any], failed: list[str]) -> str:
    what = "it" if excuse["outputs"] == failed else ", ".join(excuse["outputs"])
    flags = in_python(excuse["flags"])
    return f"But {excuse['cause']} would explain {what}. If that is meant, add {flags}"


def report(judgement: Judgement) -> str:
    outputs, notes = judgement.details["outputs"], judgement.details["notes"]
    failed = [
        output
        for output in outputs
        if output["verdict"] in ("bug", "suspect") or output["reason"] == "far-off"
    ]
    names = [output["name"] for output in failed]
    lines = [f"{judgement.verdict} in {', '.join(names)}.", *_matches(notes)]
    lines += [_excuse(excuse, names) for excuse in judgement.details["undeclared"]]
    lines += ["", *(line for output in failed for line in _fault(output))]
    lines += [f"{one['name']} is {one['verdict']}." for one in outputs if one not in failed]
    lines += [f"Note: {note}." for note in notes if _MATCH not in note]
    return "\n".join(lines)
