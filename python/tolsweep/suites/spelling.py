"""Traces a tolerance back to the number in the source that a patch would change.

A literal counts only if it equals the value that the assertion really got. Each answer is a place,
with either the edit or the reason why none is safe.
"""

from __future__ import annotations

import ast
import re
from types import FrameType
from typing import Any, NamedTuple

from .catalogue import Column, Test, split_names
from .metrics import is_in_decibels
from .sources import (
    Function,
    Source,
    all_parameters,
    assigned_values,
    is_users,
    last_name,
    parameters,
    source_of,
    uses_of,
)

Place = dict[str, Any]

_REFERENCE = re.compile(
    r"ref|expect|gold|want|desired|true|base|naive|eager|torch_|zeros|^[\d.]+$", re.I
)
_RESULT = re.compile(r"out|actual|got|res|fused|kernel|triton|tri\b", re.I)
# These take the tolerance as it is, so a call that leaves it out can be given one.
_PRIMITIVES = ("assert_close", "assert_allclose", "assertEqual")


class Check(NamedTuple):
    """How an assertion was made. It is a call, unless `limit` is set."""

    form: str  # "close", "exact", "upper" or "lower"
    callee: str = ""  # empty to take it from the stack
    parameters: tuple[str, ...] = ()  # the callee's positional ones
    keywords: tuple[str | None, str | None] = ("atol", "rtol")  # None for one that it lacks
    limit: ast.expr | None = None
    metric: str | None = None
    function: str = ""  # that computes the metric
    names: tuple[str, str] | None = None  # of the two sides
    is_reversed: bool = False  # rtol scales with the callee's first argument
    is_computed: bool = False  # so the tolerance may differ in each call


def _is_literal(node: ast.AST, value: float) -> bool:
    return (
        isinstance(node, ast.Constant) and type(node.value) in (int, float) and node.value == value
    )


def _cells(row: ast.expr) -> list[ast.expr]:
    return row.args if isinstance(row, ast.Call) else getattr(row, "elts", [row])


def _means_the_same_in(frame: FrameType, cell: ast.expr) -> bool:
    """Whether a decorator's constant, or its `module.name`, can be copied into the function."""
    root = cell
    while isinstance(root, ast.Attribute):
        root = root.value
    if isinstance(root, ast.Name):
        own = frame.f_code.co_varnames + frame.f_code.co_cellvars
        is_known = root.id in frame.f_globals and root.id not in own
    else:
        is_known = isinstance(cell, ast.Constant)
    return is_known and cell.lineno == cell.end_lineno


def _positional(frame: FrameType) -> tuple[str, ...]:
    names = frame.f_code.co_varnames[: frame.f_code.co_argcount]
    return names[1:] if names[:1] in (("self",), ("cls",)) else names


def _kernel_side(first: str, second: str) -> str | None:
    """Which side the kernel computed, by their names."""
    scores = [2 * bool(_REFERENCE.search(n)) - bool(_RESULT.search(n)) for n in (first, second)]
    return None if scores[0] == scores[1] else "first" if scores[0] < scores[1] else "second"


class Spelling:
    def __init__(self, test: Test, stack: list[FrameType], check: Check) -> None:
        self.test = test
        own = [i for i, frame in enumerate(stack) if is_users(frame.f_code.co_filename)]
        self.frames = [stack[i] for i in own]
        self.takes_defaults = True
        if not check.callee and check.limit is None and own and own[0] > 0:
            library = [f for f in stack[: own[0]] if f.f_code.co_name in _PRIMITIVES]
            callee = stack[own[0] - 1]
            check = check._replace(callee=callee.f_code.co_name, parameters=_positional(callee))
            self.takes_defaults = library[-1:] == [callee]
        self.check = check

    def source(self, depth: int) -> Source:
        return source_of(self.frames[depth].f_code.co_filename)

    def call(self, depth: int) -> ast.Call | None:
        callee = self.frames[depth - 1].f_code.co_name if depth > 0 else self.check.callee
        return self.source(depth).call_at(self.frames[depth].f_lineno, callee)

    def is_test(self, depth: int) -> bool:
        return self.frames[depth].f_code is self.test.code

    def place(self, depth: int, node: ast.expr | None, why_not: str | None = None) -> Place:
        line = node.lineno if node else self.frames[depth].f_lineno
        file = self.test.catalogue.relative(self.source(depth).path)
        column = node.col_offset if isinstance(node, ast.Constant) else 0
        return {"file": file, "line": line, "column": column, "why_not": why_not}

    def edit(self, depth: int, node: ast.expr, tag: str, use: ast.expr, uses: int = 1) -> Place:
        """The number at `node` serves the tests of `tag`, through `uses` places."""
        if not self.is_test(depth):
            return self.place(depth, node, "it is set inside a helper")
        return {
            **self.place(depth, node),
            "column": node.col_offset,
            "length": (node.end_col_offset or 0) - node.col_offset,
            "uses": [[f"{use.lineno}:{use.col_offset}", uses]],
            "serves": tag,
            "tests": self.test.catalogue.sizes[tag],
        }

    def addition(self, depth: int, call: ast.Call, keyword: str) -> Place:
        """A keyword argument goes after the call's last argument."""
        arguments: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
        last = max(arguments, key=lambda n: (n.end_lineno, n.end_col_offset))
        line, column = last.end_lineno or 0, last.end_col_offset or 0
        after = b"\n".join(self.source(depth).lines[line - 1 : call.end_lineno])[column:]
        # In `f(a, (b))` the argument ends inside its brackets.
        ends_call = re.match(rb"\s*,", after) or (line, column + 1) == (
            call.end_lineno,
            call.end_col_offset,
        )
        if not (ends_call or re.fullmatch(rb"[^)]*\)[^)]*", after)):
            return self.place(depth, call, "it is a default")
        edit = self.edit(depth, call, self.test.function_tag, call)
        return (
            edit
            if edit["why_not"]
            else {**edit, "line": line, "column": column, "length": 0, "keyword": keyword}
        )

    def at_call(self, depth: int, name: ast.Name) -> Place | None:
        """Gives one call a number of its own, in place of a name that other calls may share."""
        source = self.source(depth)
        function = source.function_at(name.lineno)
        if function is None:
            return None
        tag, condition = self.test.function_tag, None
        if name.id not in all_parameters(function):
            values = assigned_values(function, name.id) or assigned_values(source.tree, name.id)
            if len(values) > 1:
                return None
        elif (column := self.column_of(name.id)) and column.row_count > 1:
            tag = self.test.row_tag(column, column.rows[0])
            condition = self.condition_of(depth, function, column)
            if condition is None:
                return None
        return {**self.edit(depth, name, tag, name), "name": name.id, "condition": condition}

    def condition_of(self, depth: int, function: Function, column: Column) -> str | None:
        """Code that tells this test's row from the others, such as `dtype == torch.bfloat16`."""
        frame = self.frames[depth]
        row = (self.rows_of(function, column.names) or [])[column.rows[0]]
        cells = sorted(zip(column.names, _cells(row)), key=lambda p: isinstance(p[1], ast.Constant))
        for name, cell in cells:
            is_fixed = "tol" not in name.lower() and not assigned_values(function, name)
            if (
                is_fixed
                and _means_the_same_in(frame, cell)
                and column.is_told_by(name, frame.f_locals.get(name))
            ):
                text = self.source(depth).lines[cell.lineno - 1]
                return f"{name} == {text[cell.col_offset : cell.end_col_offset].decode()}"
        return None

    def of_argument(self, depth: int, keyword: str, value: float) -> Place:
        """The tolerance is the callee's parameter `keyword`, in the call at this depth."""
        call = self.call(depth)
        if call is None:
            return self.place(depth, None, "its call could not be told apart")
        names = _positional(self.frames[depth - 1]) if depth > 0 else self.check.parameters
        given: dict[str | None, ast.expr] = dict(zip(names, call.args))
        if any(isinstance(argument, ast.Starred) for argument in call.args):
            given = {None: call}
        given.update((k.arg, k.value) for k in call.keywords)
        if keyword in given:
            node = given[keyword]
            place = self.of_expression(depth, node, value)
            if isinstance(node, ast.Name) and self.is_test(depth) and not place["why_not"]:
                place["at_call"] = self.at_call(depth, node)
            return place
        if None in given:
            return self.place(depth, call, "it comes from a table")
        if not (given and self.takes_defaults):
            return self.place(depth, call, "it is the default of a library's helper")
        return self.addition(depth, call, keyword)

    def of_expression(self, depth: int, node: ast.expr, value: float) -> Place:
        branches = [node.body, node.orelse] if isinstance(node, ast.IfExp) else [node]
        literals = [branch for branch in branches if _is_literal(branch, value)]
        if len(literals) == 1 and all(isinstance(branch, ast.Constant) for branch in branches):
            return self.edit(depth, literals[0], self.test.function_tag, node)
        function = self.source(depth).function_at(node.lineno)
        if isinstance(node, ast.Name) and function:
            return self.of_variable(depth, function, node, value)
        is_table = isinstance(node, (ast.Subscript, ast.Attribute))
        return self.place(depth, node, "it comes from a table" if is_table else "it is computed")

    def of_variable(self, depth: int, function: Function, name: ast.Name, value: float) -> Place:
        values = assigned_values(function, name.id)
        scope: ast.AST = function
        if name.id in all_parameters(function):
            if values:
                return self.place(depth, values[-1], "it is computed")
            return self.of_parameter(depth, function, name, value)
        if not values:
            scope = self.source(depth).tree
            values = assigned_values(scope, name.id)
        literals = [node for node in values if _is_literal(node, value)]
        if len(literals) != 1 or not all(isinstance(node, ast.Constant) for node in values):
            is_table = any(isinstance(node, ast.Subscript) for node in values)
            why_not = "it comes from a table" if is_table else "it is computed"
            return self.place(depth, (literals or values or [name])[0], why_not)
        tag = self.test.function_tag if scope is function else self.test.file_tag
        return self.edit(depth, literals[0], tag, name, len(uses_of(scope, name.id)))

    def of_parameter(self, depth: int, function: Function, name: ast.Name, value: float) -> Place:
        uses = uses_of(function, name.id)
        if self.is_test(depth):
            return self.of_column(depth, function, name, value, len(uses))
        if depth + 1 == len(self.frames) or function.name != self.frames[depth].f_code.co_name:
            return self.place(depth, name, "a library passes it in")
        outer = self.of_argument(depth + 1, name.id, value)
        for place in filter(None, [] if outer["why_not"] else [outer, outer.get("at_call")]):
            # The number reaches each use inside the helper too.
            route = place["uses"][-1][0]
            place["uses"].append([f"{route} {name.lineno}:{name.col_offset}", len(uses)])
        return outer

    def column_of(self, name: str) -> Column | None:
        return next((column for column in self.test.columns if name in column.names), None)

    def of_column(
        self, depth: int, function: Function, name: ast.Name, value: float, uses: int
    ) -> Place:
        column = self.column_of(name.id)
        rows = self.rows_of(function, column.names) if column else None
        if column is None or rows is None or len(rows) != column.row_count or len(column.rows) != 1:
            return self.place(depth, name, "it comes from a fixture or a shared table")
        row = rows[column.rows[0]]
        cells = _cells(row)
        cell = dict(zip(column.names, cells)).get(name.id)
        if cell is None or len(cells) != len(column.names) or not _is_literal(cell, value):
            return self.place(depth, cell or row, "it is computed")
        return self.edit(depth, cell, self.test.row_tag(column, column.rows[0]), name, uses)

    @staticmethod
    def rows_of(function: Function, names: list[str]) -> list[ast.expr] | None:
        """The list that the function's own decorator gives for these arguments."""
        for decorator in function.decorator_list:
            if isinstance(decorator, ast.Call) and last_name(decorator) == "parametrize":
                try:
                    is_ours = split_names(ast.literal_eval(decorator.args[0])) == names
                except (ValueError, IndexError):
                    continue
                if is_ours and len(decorator.args) > 1:
                    return getattr(decorator.args[1], "elts", None)
        return None

    def kernel_side(self) -> str | None:
        """A helper's own names for its parameters say less than those that the test passes in."""
        names = self.check.names
        if names is None and (call := self.call(0)) and len(call.args) >= 2:
            names = ast.unparse(call.args[0]), ast.unparse(call.args[1])
            names = names[::-1] if self.check.is_reversed else names
        if names is None:
            return None
        side = _kernel_side(*names)
        function = self.source(0).function_at(self.frames[0].f_lineno)
        if function and len(self.frames) > 1 and (call := self.call(1)):
            taken = [name for name in parameters(function) if name not in ("self", "cls")]
            passed = dict(zip(taken, map(ast.unparse, call.args)))
            side = _kernel_side(*(passed.get(re.split(r"\W", n)[0], "") for n in names)) or side
        return side or ("first" if self.check.callee in _PRIMITIVES[:2] else None)

    def describe(self, atol: float, rtol: float) -> dict[str, Any]:
        check = self.check
        description = {"form": check.form, "check": check.callee, "metric": check.metric}
        if not self.frames:
            return description
        if check.form == "lower" and is_in_decibels(self.frames[0].f_globals.get(check.function)):
            description["metric"] = "decibels"
        if check.limit is not None:
            places = [self.of_expression(0, check.limit, atol), None]
        else:
            places = [
                self.of_argument(0, keyword, value) if keyword else None
                for keyword, value in zip(check.keywords, (atol, rtol))
            ]
        return {**description, "atol": places[0], "rtol": places[1], "kernel": self.kernel_side()}
