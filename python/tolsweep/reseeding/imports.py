"""Runs functions around and after the import of a module, and imports nothing itself."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

_waiting: dict[str, list[Callable[[Any], None]]] = {}
around_import: list[Callable[[str], AbstractContextManager[None]]] = []  # each gets the path


def _watch() -> None:
    execute = SourceFileLoader.exec_module

    def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
        with ExitStack() as contexts:
            for context in around_import:
                contexts.enter_context(context(loader.path))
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
