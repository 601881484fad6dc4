"""A config for functions of the caller's, which a worker can only load by their files and names."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ._command import Error

Function = Callable[..., Any]

_SUITE_KEYS = (
    *("name", "shape", "dtype", "inputs", "layout", "precision", "params", "rules", "against"),
    *("mutates", "timeout"),
)


class _Loading:
    """A worker loads a script by running it, and must stop where the script starts a sweep."""

    def __init__(self) -> None:
        self.is_under_way = False


class Loaded(BaseException):
    """Everything above the script's sweep has been defined."""


_loading = _Loading()


@contextmanager
def until_a_sweep() -> Iterator[None]:
    _loading.is_under_way = True
    try:
        yield
    except Loaded:
        pass
    finally:
        _loading.is_under_way = False


def stop_if_loading() -> None:
    if _loading.is_under_way:
        raise Loaded


def _source_of(module: Any) -> str | None:
    """A module of a package may import its neighbours, so it is loaded by its name."""
    path = getattr(module, "__file__", None)
    if getattr(module, "__package__", None) and getattr(module, "__spec__", None):
        return str(module.__spec__.name)
    return os.path.abspath(path) if path and os.path.isfile(path) else None


def name_of(function: Function | str) -> str:
    """As a config names it."""
    if isinstance(function, str):
        return function
    module = sys.modules.get(getattr(function, "__module__", ""))
    owner = getattr(function, "__self__", None)  # of a classmethod, such as a Function's `apply`
    name = getattr(function, "__qualname__", "")
    if inspect.isclass(owner):
        module, name = sys.modules[owner.__module__], f"{owner.__qualname__}.{function.__name__}"
    found: Any = module
    for part in name.split("."):
        found = getattr(found, part, None)
    if found != function:
        name = next((key for key, one in vars(module or object).items() if one is function), "")
    source = _source_of(module)
    if not name or not source:
        raise Error(
            f"{function!r} runs in a process of its own, so it must be defined at the top level of "
            "a file. tolsweep.check takes any callable"
        )
    return f"torch:{source}:{name}"


def _plain(value: Any) -> Any:
    """Python's ranges and PyTorch's dtypes, as a config spells them."""
    if isinstance(value, range):
        is_span = value.step == 1 and len(value) > 0
        return f"{value.start}..{value[-1]}" if is_span else list(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if type(value).__module__ == "torch":
        return str(value).removeprefix("torch.")
    return name_of(value) if callable(value) else value


def config_of(
    kernel: Function | str | Sequence[Function | str] | None,
    reference: Function | str | None,
    make_inputs: Function | str | None,
    keys: Mapping[str, Any],
) -> dict[str, Any]:
    if kernel is None or reference is None or make_inputs is None:
        raise Error("give a config, or else all three of kernel, reference and make_inputs")
    if unknown := sorted(set(keys) - set(_SUITE_KEYS)):
        raise Error(f"unknown argument {unknown[0]}; a suite takes {', '.join(_SUITE_KEYS)}")
    kernels = kernel if isinstance(kernel, (list, tuple)) else [kernel]
    suite = {"kernels": kernels, "reference": reference, "make_inputs": make_inputs, **keys}
    return {"suites": [_plain(suite)]}
