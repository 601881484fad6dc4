"""Makes a test of Hypothesis draw the same examples whenever one trial is run."""

from __future__ import annotations

import sys
from typing import Any


def pin_examples(item: Any) -> None:
    function: Any = getattr(item, "function", None)
    settings = getattr(function, "_hypothesis_internal_use_settings", None)
    if settings is None:
        return
    hypothesis = sys.modules["hypothesis"]
    # Each trial has a new instance of the test's class, which Hypothesis takes for a mistake.
    allowed = [check for check in hypothesis.HealthCheck if check.name == "differing_executors"]
    function._hypothesis_internal_use_settings = hypothesis.settings(
        settings,
        database=None,  # it would carry one trial's failure into the next
        suppress_health_check=[*settings.suppress_health_check, *allowed],
    )
    if getattr(function, "_hypothesis_internal_use_seed", 0) is None and not settings.derandomize:
        function._hypothesis_internal_use_seed = 0  # each trial maps it, like any other seed
