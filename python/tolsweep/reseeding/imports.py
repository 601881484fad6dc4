"""Runs a function on a module as soon as it has been imported, and imports nothing itself."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

_waiting: dict[str, list[Callable[[Any], None]]] = {}


def _watch() -> None:
    execute = SourceFileLoader.exec_module

    def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
        execute(loader, module)
        for function in _waiting.pop(loader.name, []):
            function(module)

    SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign, assignment]


def after_import(name: str, function: Callable[[Any], None]) -> None:
    if name in sys.modules:
        function(sys.modules[name])
    else:
        _waiting.setdefault(name, []).append(function)


_watch()
