"""Tell rounding from bugs, and choose test tolerances. docs/python.md is the manual.

>>> tolsweep.assert_correct("softmax", {"x": x}, my_softmax(x))
>>> tolsweep.sweep("sweep.yaml", "run.h5").recommend(rate=1e-3)

PYTEST_DONT_REWRITE: or pytest would warn, when it finds our plugin, that this is imported already.
"""

# Every Python worker imports this file, so its names load only when they are first used.
import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._assertion import ImpreciseWarning, UnjudgedWarning, assert_correct
    from ._capture import capture
    from ._check import check
    from ._command import Error
    from ._judge import Judgement, OutputJudgement, judge, save_case
    from ._run import Recommendation, Run, load
    from ._start import fuzz, sweep

__all__ = [
    "Error",
    "ImpreciseWarning",
    "Judgement",
    "OutputJudgement",
    "Recommendation",
    "Run",
    "UnjudgedWarning",
    "assert_correct",
    "capture",
    "check",
    "fuzz",
    "judge",
    "load",
    "save_case",
    "sweep",
]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # or a checker would take any name as valid

    def __getattr__(name: str) -> Any:
        if name in __all__:
            for part in (
                "_command",
                "_judge",
                "_assertion",
                "_run",
                "_start",
                "_capture",
                "_check",
            ):
                module = importlib.import_module(f".{part}", __name__)
                if hasattr(module, name):
                    return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
