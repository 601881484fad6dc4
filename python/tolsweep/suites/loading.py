"""Applies the rewriting to modules as they are imported, and keeps it out of every cache."""

from __future__ import annotations

import ast
import os
import re
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from _pytest.assertion import rewrite as pytest_rewriting

from .rewrite import rewrite
from .sources import is_installed, is_own_or_standard

_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py")
# Their own checks are caught by primitives.py, or are none of the test's business.
_FRAMEWORKS = ("torch", "numpy", "jax", "scipy", "pandas", "sympy", "triton", "_pytest", "pytest")
# Parsing is slow, so a module must first show in its text that it may hold an assertion of ours.
_LOCAL_SIGN = re.compile(
    rb"close|[ar]tol|\b(assert|if)\b.*(err|diff|dist|mse|cos|sim|nr\b|abs|norm).*[<>]", re.I
)
_INSTALLED_SIGN = re.compile(rb"def _?(assert|check|verify)\w*(close|similar|error)")
_INSTALLED_NAME = re.compile(r"test|util")


def _may_assert(loader: SourceFileLoader, name: str, declared: set[str]) -> bool:
    path = loader.path
    if is_own_or_standard(path) or (name.partition(".")[0] in _FRAMEWORKS and is_installed(path)):
        return False
    if is_installed(path) and not (declared or _INSTALLED_NAME.search(name)):
        return False
    text = loader.get_data(path)
    sign = _INSTALLED_SIGN if is_installed(path) else _LOCAL_SIGN
    return bool(sign.search(text)) or any(f"def {one}(".encode() in text for one in declared)


def rewrite_imports(declared: set[str]) -> None:
    """`declared` has the names of the helpers that the user has pointed out."""
    rewrite_asserts = pytest_rewriting.rewrite_asserts
    get_code = SourceFileLoader.get_code

    def rewrite_test(tree: ast.Module, source: bytes, path: str, config: Any = None) -> None:
        if not is_own_or_standard(path):
            is_plugin = is_installed(path) and not _TEST_FILE.fullmatch(os.path.basename(path))
            rewrite(tree, not is_plugin, declared, only_checkers=is_plugin)
        rewrite_asserts(tree, source, path, config)

    def get_rewritten_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        code = get_code(loader, name)
        path = loader.path
        is_test = bool(_TEST_FILE.fullmatch(os.path.basename(path))) and not is_installed(path)
        if is_test or _may_assert(loader, name, declared):
            tree = ast.parse(loader.get_data(path), path)
            if rewrite(tree, is_test, declared, only_checkers=is_installed(path)):
                return compile(tree, path, "exec", dont_inherit=True)
        return code

    pytest_rewriting.rewrite_asserts = rewrite_test
    pytest_rewriting._read_pyc = lambda *args, **kwargs: None
    pytest_rewriting._write_pyc = lambda *args, **kwargs: True
    SourceFileLoader.get_code = get_rewritten_code  # type: ignore[method-assign, assignment]
