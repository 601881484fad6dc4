"""Warns that Triton's interpreter has no bf16 arithmetic, so a right kernel can be a `bug` there.

In Triton 3.9, it multiplies the values' bits as if they were integers.
"""

from __future__ import annotations

import os
import sys
from functools import cache

from . import abi

NO_BF16 = (
    "Triton's interpreter gets arithmetic on bf16 values wrong, and truncates casts to bf16. "
    "Under TRITON_INTERPRET, trust only verdicts in f16 and f32"
)


def triton_is_interpreted() -> bool:
    is_asked_for = os.environ.get("TRITON_INTERPRET", "0") not in ("", "0")
    return is_asked_for and "triton.runtime.interpreter" in sys.modules


@cache
def warn_once() -> None:
    # Under `tolsweep pytest`, sys.stderr is captured and dropped.
    print(f"tolsweep: warning: {NO_BF16}.", file=sys.__stderr__)


def warn_of_bf16(call: abi.Call) -> None:
    if triton_is_interpreted():
        views = abi.views(call.inputs, call.input_count)
        if any(view and abi.DTYPES[view.dtype] == "bfloat16" for view in views):
            warn_once()
