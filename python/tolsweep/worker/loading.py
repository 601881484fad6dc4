"""Finds the callable that `torch:FILE_OR_MODULE:FUNC` or `numpy:FILE_OR_MODULE:FUNC` names."""

from __future__ import annotations

import difflib
import hashlib
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from .._functions import until_a_sweep
from .errors import Refused, describe


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    known = list(known)
    near = difflib.get_close_matches(name, known, n=1)
    if near:
        return f'; did you mean "{near[0]}"?'
    return f"; expected one of: {', '.join(known[:20])}" if known else ""


def _load_file(name: str) -> ModuleType:
    path = Path(name).absolute()
    if not path.is_file():
        raise Refused(f"there is no file {path}; paths start at the config's folder, if any")
    # As for a script, so that it can import the files beside it.
    sys.path.insert(0, str(path.parent))
    known = sys.modules.get(path.stem)
    if known is not None and getattr(known, "__file__", None) == str(path):
        return known
    title = path.stem if known is None else f"tolsweep_kernel_{path.stem}"
    loader = importlib.machinery.SourceFileLoader(title, str(path))
    spec = importlib.util.spec_from_file_location(title, path, loader=loader)
    assert spec is not None
    module = sys.modules[title] = importlib.util.module_from_spec(spec)
    with until_a_sweep():
        loader.exec_module(module)
    return module


def _load_module(name: str) -> ModuleType:
    sys.path.insert(0, os.getcwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise Refused(
            f'{sys.executable} finds no module "{name}"; name a .py file, add its folder to '
            f"PYTHONPATH, or set TOLSWEEP_PYTHON to the interpreter that has it"
        ) from None


def _is_file(source: str) -> bool:
    return source.endswith(".py") or "/" in source


def build_of(kernel: str) -> str:
    """The end of a loaded kernel's version: a hash of the file that it names, if it names one."""
    source = kernel.partition(":")[2].rpartition(":")[0]
    path = source if _is_file(source) else getattr(sys.modules.get(source), "__file__", None)
    if not path or not os.path.isfile(path):
        return ""
    return f", build {hashlib.blake2b(Path(path).read_bytes(), digest_size=8).hexdigest()}"


def find_callable(kernel: str) -> Callable[..., Any]:
    family, _, rest = kernel.partition(":")
    source, _, name = rest.rpartition(":")
    if not source or not name or "+" in family:
        family = family.partition("+")[0]
        raise Refused(f"expected {family}:FILE_OR_MODULE:FUNC, as in {family}:mine.py:forward")
    try:
        found: Any = _load_file(source) if _is_file(source) else _load_module(source)
    except Refused:
        raise
    except BaseException as error:
        raise Refused(f"importing {source} failed: {describe(error)}") from None
    for part in name.split("."):
        if not hasattr(found, part):
            public = [n for n in dir(found) if n[0] != "_" and callable(getattr(found, n, None))]
            raise Refused(f'{source} has no function "{name}"{suggest(part, public)}')
        found = getattr(found, part)
    if not callable(found):
        raise Refused(f"{name} in {source} is a {type(found).__name__}; expected a function")
    function: Callable[..., Any] = found
    return function
