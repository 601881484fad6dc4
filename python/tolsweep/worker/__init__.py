"""The Python side of a worker: it runs `torch` and `numpy` kernels in the user's interpreter.

The loop and the protocol are the C worker's, called through ctypes. A kernel needs nothing from
here, but may use the two names below.
"""

from .clock import compiling
from .errors import Unsupported

__all__ = ["Unsupported", "compiling"]
