"""What takes the place of each class and function that a .pt file names and torch does not allow.
So a file may hold an argparse.Namespace or a numpy.float64, and none of their code is run."""

from __future__ import annotations

import re
from typing import Any


class Placeholder:
    """Only records what the real object would have been made from."""

    name = ""
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __new__(cls, *arguments: Any) -> Placeholder:
        self = super().__new__(cls)
        self.arguments = arguments
        return self

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def attributes(self) -> dict[Any, Any] | None:
        """The state of a class with slots is a pair of dicts, of which the first may be None."""
        parts = self.state if isinstance(self.state, tuple) else (self.state,)
        if self.state is None or not all(isinstance(part, (dict, type(None))) for part in parts):
            return None
        return {key: value for part in parts for key, value in (part or {}).items()}


def placeholder_for(name: str) -> Any:
    if name == "collections.defaultdict":
        return lambda *_: {}  # torch sets items only in a real dict
    return type("Placeholder", (Placeholder,), {"name": name})


def _array(dtype: Any, data: Any, shape: Any, order: Any) -> Any:
    import numpy

    code = dtype.arguments[0] if isinstance(dtype, Placeholder) else None
    if not isinstance(code, str) or not re.fullmatch(r"[biufcUS]\d+", code):
        return None
    swapped = ">" if dtype.state[1] == ">" else "<"
    flat = numpy.frombuffer(data if isinstance(data, bytes) else b"", swapped + code)
    return flat.reshape(shape, order=order)


def as_array(value: Placeholder) -> Any:
    """The numpy array or scalar that this stands for, if it is one of numbers or text, or None."""
    function = value.name.rpartition(".")[2] if value.name.startswith("numpy.") else None
    if function == "scalar":
        return _array(value.arguments[0], value.arguments[1], (), "C")
    if function == "_reconstruct":
        _, shape, dtype, is_fortran, data = value.state
        return _array(dtype, data, shape, "F" if is_fortran else "C")
    if function == "_frombuffer":
        data, dtype, shape, order = value.arguments[:4]
        return _array(dtype, data, shape, order)
    return None
