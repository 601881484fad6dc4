"""The syntax of the user's files, as far as the other modules ask about it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cache
from importlib.util import decode_source
from typing import Union

from ..reseeding.seeds import OWN_FOLDER, STANDARD_FOLDER

Function = Union[ast.FunctionDef, ast.AsyncFunctionDef]
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)

_CATCHING_CONTEXTS = ("raises", "assertRaises", "assertRaisesRegex", "suppress")
_CAUGHT = {"AssertionError", "Exception", "BaseException"}


def is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


@cache
def is_own_or_standard(path: str) -> bool:
    return path.startswith((OWN_FOLDER, "<")) or (
        path.startswith(STANDARD_FOLDER) and not is_installed(path)
    )


@cache
def is_users(path: str) -> bool:
    return not (is_installed(path) or is_own_or_standard(path))


def last_name(node: ast.AST) -> str:
    """`allclose`, of `torch.allclose` or of a call of it."""
    if isinstance(node, ast.Call):
        return last_name(node.func)
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def ends_in_failure(body: list[ast.stmt]) -> bool:
    last = body[-1]
    if isinstance(last, ast.Assert):
        return isinstance(last.test, ast.Constant) and not last.test.value
    if isinstance(last, ast.Raise):
        return "skip" not in last_name(last.exc or last).lower()
    return isinstance(last, ast.Expr) and last_name(last.value) == "fail"


def parameters(function: Function) -> list[str]:
    return [argument.arg for argument in (*function.args.posonlyargs, *function.args.args)]


def all_parameters(function: Function) -> list[str]:
    return parameters(function) + [argument.arg for argument in function.args.kwonlyargs]


def _paired(target: ast.expr, value: ast.expr, name: str) -> Iterator[ast.expr]:
    """What an assignment may give to one name, through tuples and conditional expressions."""
    if isinstance(value, ast.IfExp):
        yield from _paired(target, value.body, name)
        yield from _paired(target, value.orelse, name)
    elif isinstance(target, ast.Name):
        yield value
    elif (
        isinstance(target, (ast.Tuple, ast.List))
        and isinstance(value, (ast.Tuple, ast.List))
        and len(target.elts) == len(value.elts)
    ):
        for part, its_value in zip(target.elts, value.elts):
            if _stores(part, name):
                yield from _paired(part, its_value, name)
    else:
        yield value


def _stores(node: ast.AST, name: str) -> bool:
    return any(
        isinstance(part, ast.Name) and part.id == name and isinstance(part.ctx, ast.Store)
        for part in ast.walk(node)
    )


def _statements(scope: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(scope):
        if not isinstance(child, (*FUNCTIONS, ast.ClassDef, ast.Lambda)):
            yield child
            yield from _statements(child)


def assigned_values(scope: ast.AST, name: str) -> list[ast.expr]:
    """In the order of the source. Any other way to bind the name gives the name itself."""
    values: list[ast.expr] = []
    for node in _statements(scope):
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value is not None:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                values += _paired(target, node.value, name) if _stores(target, name) else []
        elif _stores(bound := getattr(node, "target", None) or ast.Pass(), name):
            values.append(bound)  # type: ignore[arg-type]
    return values


def uses_of(scope: ast.AST, name: str) -> list[ast.Name]:
    """Where a name is read, other than to be shown in a message."""
    found = []
    for child in ast.iter_child_nodes(scope):
        is_message = isinstance(child, ast.JoinedStr) or child is getattr(scope, "msg", None)
        if is_message or (isinstance(child, ast.Call) and last_name(child) == "print"):
            continue
        if isinstance(child, ast.Name) and child.id == name and isinstance(child.ctx, ast.Load):
            found.append(child)
        found += uses_of(child, name)
    return found


def _catches(handler: ast.ExceptHandler) -> bool:
    names = {last_name(node) for node in ast.walk(handler.type)} if handler.type else _CAUGHT
    return bool(names & _CAUGHT) and not ends_in_failure(handler.body)


def _guarded_body(node: ast.AST) -> list[ast.stmt]:
    if isinstance(node, ast.Try) and any(map(_catches, node.handlers)):
        return node.body
    if isinstance(node, ast.With):
        names = (last_name(item.context_expr) for item in node.items)
        return node.body if any(name in _CATCHING_CONTEXTS for name in names) else []
    return []


def spans(node: ast.stmt | ast.expr, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


class Source:
    def __init__(self, path: str) -> None:
        self.path = path
        try:
            with open(path, "rb") as file:
                text = decode_source(file.read())
            self.tree = ast.parse(text)
        except (OSError, SyntaxError, ValueError):  # code that was generated has no file
            text, self.tree = "", ast.parse("")
        self.lines = [line.encode() for line in text.split("\n")]
        nodes = list(ast.walk(self.tree))
        self.calls = [node for node in nodes if isinstance(node, ast.Call)]
        self.functions = [node for node in nodes if isinstance(node, FUNCTIONS)]
        self.guarded = [statement for node in nodes for statement in _guarded_body(node)]

    def is_guarded(self, line: int) -> bool:
        """Whether a failed assertion on this line would be caught."""
        return any(spans(statement, line) for statement in self.guarded)

    def function_at(self, line: int) -> Function | None:
        around = [function for function in self.functions if spans(function, line)]
        return max(around, key=lambda function: function.lineno, default=None)

    def call_at(self, line: int, callee: str) -> ast.Call | None:
        """None if the line has several such calls. One that has another name must be outermost."""
        here = [call for call in self.calls if spans(call, line)]
        named = [call for call in here if last_name(call) == callee]
        if named or not here:
            return named[0] if len(named) == 1 else None
        inside = set(ast.walk(here[0]))
        return here[0] if all(call in inside for call in here) else None


@cache
def source_of(path: str) -> Source:
    return Source(path)
