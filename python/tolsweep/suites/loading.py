"""Applies the rewriting to modules as they are imported, and keeps it out of every cache."""

from __future__ import annotations

import ast
import os
import re
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from _pytest.assertion import rewrite as pytest_rewriting

from .rewrite import rewrite
from .sources import is_installed, is_own_or_standard, is_users

_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py")
# Their own checks are caught by primitives.py, or are none of the test's business.
_FRAMEWORKS = ("torch", "numpy", "jax", "scipy", "pandas", "sympy", "triton", "_pytest", "pytest")
# Parsing is slow, so a module must first show in its text that it may hold an assertion of ours.
_LOCAL_SIGN = re.compile(
    rb"close|[ar]tol|\b(assert|if)\b.*(err|diff|dist|mse|cos|sim|nr\b|abs|norm).*[<>]", re.I
)
_INSTALLED_SIGN = re.compile(rb"def _?(assert|check|verify)\w*(close|similar|error)")
_HELPING_NAME = re.compile(r"test|util|helper")


def _is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.fullmatch(os.path.basename(path)))


def _may_assert(path: str, name: str, declared: set[str]) -> bool:
    if is_own_or_standard(path) or (name.partition(".")[0] in _FRAMEWORKS and is_installed(path)):
        return False
    if is_installed(path) and not (declared or _HELPING_NAME.search(name)):
        return False
    text = Path(path).read_bytes()
    sign = _INSTALLED_SIGN if is_installed(path) else _LOCAL_SIGN
    return bool(sign.search(text)) or any(f"def {one}(".encode() in text for one in declared)


def _rewrite_with_pytest(declared: set[str]) -> None:
    """pytest rewrites all of each plugin's package too. What we leave alone keeps its cache."""
    rewrite_asserts = pytest_rewriting.rewrite_asserts
    read_cache, write_cache = pytest_rewriting._read_pyc, pytest_rewriting._write_pyc

    def is_test_code(path: str) -> bool:
        return is_users(path) or _is_test_file(path)

    def is_ours(path: str) -> bool:
        return is_test_code(path) or _may_assert(path, os.path.basename(path), declared)

    def rewrite_both(tree: ast.Module, source: bytes, path: str, config: Any = None) -> None:
        if is_ours(path):
            rewrite(tree, is_test_code(path), declared, only_checkers=not is_test_code(path))
        rewrite_asserts(tree, source, path, config)

    def read(source: Path, *args: Any) -> CodeType | None:
        return None if is_ours(str(source)) else read_cache(source, *args)

    def write(state: Any, code: CodeType, *args: Any) -> bool:
        return is_ours(code.co_filename) or write_cache(state, code, *args)

    pytest_rewriting.rewrite_asserts = rewrite_both
    pytest_rewriting._read_pyc = read
    pytest_rewriting._write_pyc = write


def _rewrite_other_modules(declared: set[str]) -> None:
    get_code = SourceFileLoader.get_code

    def get_rewritten_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        code = get_code(loader, name)
        path = loader.path
        is_test = _is_test_file(path) and is_users(path)
        if is_test or _may_assert(path, name, declared):
            tree = ast.parse(loader.get_data(path), path)
            # In the code under test, a comparison that raises is a check of its arguments.
            helps_tests = is_users(path) and _HELPING_NAME.search(os.path.relpath(path))
            if rewrite(tree, is_test, declared, only_checkers=not helps_tests):
                return compile(tree, path, "exec", dont_inherit=True)
        return code

    SourceFileLoader.get_code = get_rewritten_code  # type: ignore[method-assign, assignment]


def rewrite_imports(declared: set[str]) -> None:
    """`declared` has the names of the helpers that the user has pointed out."""
    _rewrite_with_pytest(declared)
    _rewrite_other_modules(declared)
