"""Tells a kernel that needs an operand which the case leaves out from one that has failed.

A parameter with no default may still accept None, so only calling the function can tell.
"""

from __future__ import annotations

import re
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

from .errors import Unsupported


def _mentions_none(error: BaseException | None) -> bool:
    """Compilers and interpreters wrap the error that names it in one of their own."""
    seen: list[BaseException] = []
    while error is not None and error not in seen:
        if re.search(r"\bNone(Type)?\b", str(error)):
            return True
        seen.append(error)
        error = error.__cause__ or error.__context__
    return False


class Needs:
    """The operands that a function may be unable to do without."""

    def __init__(
        self, keywords: Mapping[str, bool], inputs: Sequence[str], saved: Sequence[str]
    ) -> None:
        """`keywords` says whether each parameter is required, and has * for **kwargs."""
        self._saved = saved
        self._required = [name for name in inputs if keywords.get(name) and name not in saved]
        self._named_saved: list[str] = []
        if "saved" not in keywords:  # a function that takes it says that it knows both ways
            self._named_saved = [name for name in saved if keywords.get(name)]
            self._required += [name for name in saved if keywords.get(name, "*" in keywords)]

    def decline_if_unmet(self, error: Exception, arguments: Mapping[str, Any]) -> None:
        """Raises Unsupported if the error is put down to an operand that was None.

        A function that names a saved result is written for it, so any error counts. For another
        operand, the error must speak of None.
        """
        suspects = self._required if _mentions_none(error) else self._named_saved
        absent = [name for name in suspects if arguments[name] is None]
        if not absent:
            return
        mend = "name what it needs in the suite's `inputs`"
        if any(name in self._saved for name in absent):
            mend = "set `options: {saved: given}`"
        headline = traceback.format_exception_only(type(error), error)[-1].strip()
        raise Unsupported(
            f"the case leaves out {', '.join(absent)}, and the function fails on None; {mend}, or "
            f"give the parameter a default if None should work ({headline[:300]})"
        ) from None
