"""fp64 values and error bounds for any PyTorch reference. docs/bounds-traced.md has the method."""

from .rounding import Rounding
from .solution import Bound, Solution
from .solving import solve
from .source import Untraceable

__all__ = ["Bound", "Rounding", "Solution", "Untraceable", "solve"]
