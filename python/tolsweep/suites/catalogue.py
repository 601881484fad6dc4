"""The collected tests, and which of them each number in the source may serve."""

from __future__ import annotations

import contextlib
import inspect
import os
from collections import Counter
from enum import Enum
from types import CodeType, FunctionType
from typing import Any

from .sources import is_users
from .wire import identify


def _wrapped_by(function: Any) -> list[Any]:
    """A decorator may not say what it wraps, but it holds that in its closure."""
    inner = [getattr(function, "__wrapped__", None)]
    for cell in getattr(function, "__closure__", None) or ():
        with contextlib.suppress(ValueError):  # of a cell that is empty
            inner.append(cell.cell_contents)
    return [thing for thing in inner if type(thing) is FunctionType]


def _code_of(item: Any) -> CodeType | None:
    """A generated test's name starts with that of the function that the user wrote."""
    outermost = getattr(item, "function", item)
    functions = [inspect.unwrap(outermost), outermost]
    for function in functions:
        code: CodeType | None = getattr(function, "__code__", None)
        if code and item.name.startswith(code.co_name) and is_users(code.co_filename):
            return code
        functions += [inner for inner in _wrapped_by(function) if inner not in functions]
    return getattr(functions[0], "__code__", None)


def _is_same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and type(a) in (int, float, str) and a == b)


def _is_label(value: Any) -> bool:
    """Such a value is no tolerance, and comparing it gives a plain truth."""
    return isinstance(value, (str, int, type, Enum)) or type(value).__name__ == "dtype"


class Column:
    """Where one parametrised argument of one test comes from."""

    def __init__(self, names: list[str], rows: list[Any], params: dict[str, Any]) -> None:
        self.names = names
        self.row_count = len(rows)
        self.table = rows
        self.rows = [i for i, row in enumerate(rows) if self._matches(row, params)]

    def _values(self, row: Any) -> dict[str, Any]:
        if type(row).__name__ == "ParameterSet":
            row = row.values
        elif len(self.names) == 1:
            row = [row]
        return dict(zip(self.names, row))

    def _matches(self, row: Any, params: dict[str, Any]) -> bool:
        return all(_is_same(value, params.get(name)) for name, value in self._values(row).items())

    def is_told_by(self, name: str, value: Any) -> bool:
        """Whether `name == value` holds in this test's row, and in no other."""
        values = [self._values(row).get(name) for row in self.table]
        if not all(map(_is_label, [value, *values])):
            return False
        return [i for i, other in enumerate(values) if other == value] == self.rows


def split_names(names: Any) -> list[str]:
    parts = names.split(",") if isinstance(names, str) else names
    return [name.strip() for name in parts if name.strip()]


def _columns(item: Any) -> list[Column]:
    params = getattr(getattr(item, "callspec", None), "params", {})
    return [
        Column(split_names(mark.args[0]), list(mark.args[1]), params)
        for mark in item.iter_markers("parametrize")
        if len(mark.args) > 1 and isinstance(mark.args[1], (list, tuple))
    ]


class Test:
    def __init__(self, item: Any, catalogue: Catalogue) -> None:
        self.item = item
        self.catalogue = catalogue
        self.identity = identify(item.nodeid)
        self.path = str(item.path)
        self.code = _code_of(item)
        self.file_tag = catalogue.relative(self.path)
        defined_in = catalogue.relative(self.code.co_filename) if self.code else self.file_tag
        self.function_tag = f"{defined_in}:{self.code.co_firstlineno if self.code else 0}"
        self.columns = _columns(item)
        self.is_expected_to_fail = False

    def row_tag(self, column: Column, row: int) -> str:
        return f"{self.function_tag} {','.join(column.names)} {row}"

    def tags(self) -> list[str]:
        """The sets of tests that this is one of: its file's, its function's and its rows'."""
        rows = [self.row_tag(column, row) for column in self.columns for row in column.rows]
        return [self.file_tag, self.function_tag, *rows]

    def lines_in(self, places: list[tuple[str, int]]) -> tuple[str, tuple[int, ...]]:
        """A stack's lines in the test's file, or else in the file that defines it."""
        for path in (self.path, self.code.co_filename if self.code else ""):
            if lines := tuple(line for file, line in places if file == path):
                return path, lines
        return self.path, ((self.item.location[1] or 0) + 1,)

    def place(self, path: str, lines: tuple[int, ...]) -> dict[str, Any]:
        return {
            "owner": f"{self.identity:016x}",
            "test": self.item.nodeid,
            "file": self.catalogue.relative(path),
            "line": lines[0],
            "callers": lines[1:],
        }

    def describe(self, import_draws: str | None) -> dict[str, Any]:
        return {
            **self.place(*self.lines_in([])),
            "form": "test",
            "target": "::".join([self.file_tag, *self.item.nodeid.split("::", 1)[1:]]),
            "tags": self.tags(),
            "import_draws": import_draws,
        }


class Catalogue:
    def __init__(self) -> None:
        self.folder = os.getcwd()
        self.tests: dict[str, Test] = {}  # by node id, whether or not they were selected
        self.sizes: Counter[str] = Counter()  # of each tag's set

    def relative(self, path: str) -> str:
        return os.path.relpath(path, self.folder)

    def add(self, item: Any) -> Test:
        """pytest may collect a file more than once, and then runs the last of its items."""
        is_new = item.nodeid not in self.tests
        test = self.tests[item.nodeid] = Test(item, self)
        if is_new:
            self.sizes.update(test.tags())
        return test
