"""What any finding's script may use. A script gets a copy of the definitions that it names."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import json
import os
import sys
from collections.abc import Mapping
from inspect import signature
from math import inf, nan  # noqa: F401 (scripts spell values with them)
from operator import attrgetter
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent

MARGIN = 65536  # bytes of NaN on each side of a tensor


def stored_bytes(file: str, name: str) -> bytearray:
    """A tensor from a safetensors file beside this script."""
    data = (HERE / file).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    first, end = json.loads(data[8:start])[name]["data_offsets"]
    return bytearray(data[start + first : start + end])


def span(shape: tuple[int, ...], strides: tuple[int, ...]) -> int:
    """The elements from the first to the last, with the gaps."""
    return 0 if 0 in shape else 1 + sum((n - 1) * strides[axis] for axis, n in enumerate(shape))


def from_file(path: str, name: str) -> Any:
    sys.path.insert(0, os.path.dirname(path))
    stem = Path(path).stem
    title = f"kernel_{stem}" if stem in sys.modules else stem
    loader = importlib.machinery.SourceFileLoader(title, path)
    spec = importlib.util.spec_from_file_location(title, path, loader=loader)
    module = sys.modules[title] = importlib.util.module_from_spec(spec)
    # Cached code may be older than a quick edit.
    exec(loader.source_to_code(loader.get_data(path), path), vars(module))
    return attrgetter(name)(module)


def from_module(module: str, name: str) -> Any:
    sys.path.insert(0, os.getcwd())
    return attrgetter(name)(importlib.import_module(module))


def taken_by(kernel: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments that the kernel's signature names."""
    taken = signature(kernel).parameters
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in taken.values()):
        return arguments
    return {name: value for name, value in arguments.items() if name in taken}


def by_name(answer: Any, *names: str) -> dict[str, Any]:
    """The outputs that a kernel gave."""
    assert answer is not NotImplemented, "it declined the case"
    if not isinstance(answer, Mapping):
        values = answer if isinstance(answer, (tuple, list)) else [answer]
        assert len(values) <= len(names), f"it returned {len(values)} values"
        answer = {names[i]: value for i, value in enumerate(values)}
    assert set(answer) <= set(names), f"it returned the outputs {list(answer)}"
    return {name: value for name, value in answer.items() if value is not None}


def check_form(outputs: dict[str, Any], due: dict[str, Any]) -> None:
    """`due` has each output's shape, its dtypes, and whether it may keep axes of length 1."""
    assert outputs, "it returned nothing"
    for name in outputs.keys() & due.keys():
        shape, dtypes, is_statistic = due[name]
        got = tuple(outputs[name].shape), str(outputs[name].dtype).removeprefix("torch.")
        alike = [n for n in got[0] if n != 1] == [n for n in shape if n != 1]
        fits = got[0] == shape or (is_statistic and alike)
        assert fits and got[1] in dtypes, f"it gave {name} as {got}"
