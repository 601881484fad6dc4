"""Rewrites a module's assertions so that their operands reach `conditions.py`.

Only a condition that decides a failure is touched, so closeness that steers a branch is left alone.
"""

from __future__ import annotations

import ast
import copy
import re
from dataclasses import dataclass
from typing import Any

from . import metrics
from .sources import FUNCTIONS, Function, all_parameters, ends_in_failure, last_name, uses_of

RUNTIME = "_tolsweep_"  # rewritten modules import it from here, where the session puts it
CHECKER = re.compile(r"close|check|equal|match|compare|similar|verify|within|agree|assert", re.I)

_OPERATORS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_METHODS = {
    "assertLess": "lt",
    "assertLessEqual": "le",
    "assertGreater": "gt",
    "assertGreaterEqual": "ge",
    "assert_array_less": "lt",
}
_COMPILED = re.compile(r"jit|script|compile|fixture|custom_op|kernel")


@dataclass
class Comparison:
    """`left OPERATOR right`, where the test goes on only if its truth is `wanted`."""

    operator: str
    wanted: bool
    is_swapped: bool  # the metric is on the right
    is_upper: bool  # the metric must stay below its limit
    kind: str
    function: str  # that computes the metric
    limit: ast.expr
    is_computed: bool  # the limit is a formula
    subtraction: int | None  # the number of the a - b whose largest size the metric is
    names: tuple[str, str]  # of that a and b
    is_returned: bool  # to a caller, who may or may not assert it


comparisons: list[Comparison] = []
_subtractions: dict[ast.BinOp, int] = {}


def _runtime_call(name: str, like: ast.AST, *arguments: Any) -> ast.Call:
    function = ast.Attribute(ast.Name(RUNTIME, ast.Load()), name, ast.Load())
    nodes = [part if isinstance(part, ast.expr) else ast.Constant(part) for part in arguments]
    return ast.copy_location(ast.Call(function, nodes, []), like)


class _Conditions:
    """Finds the conditions of one function, and notes a replacement for each."""

    def __init__(self, scope: Function, is_test_code: bool) -> None:
        self.scope = scope
        self.is_test_code = is_test_code
        self.is_returned = False
        self.replacements: dict[ast.AST, Any] = {}  # each makes a new node from the old one

    def compare(self, left: ast.expr, operator: str, right: ast.expr, wanted: bool) -> int | None:
        is_swapped = metrics.is_limit(left, self.scope) and not metrics.is_limit(right, self.scope)
        metric, limit = (right, left) if is_swapped else (left, right)
        is_upper = (operator in ("lt", "le")) ^ is_swapped ^ (not wanted)
        kind = metrics.kind_of(metric, self.scope, is_upper)
        # Elsewhere such a comparison checks an argument, and going on after it could do harm.
        if kind == "other" and not self.is_test_code:
            return None
        found = metrics.subtraction_of(metric, self.scope) if is_upper else None
        number, names = None, ("", "")
        if found:
            number = _subtractions.setdefault(found, len(_subtractions))
            names = ast.unparse(found.left), ast.unparse(found.right)
            self.replacements[found] = lambda old: _runtime_call(
                "subtract", old, number, old.left, old.right
            )
        comparisons.append(
            Comparison(
                operator,
                wanted,
                is_swapped,
                is_upper,
                kind,
                metrics.function_of(metric, self.scope),
                copy.deepcopy(limit),  # pytest's own rewriting moves the nodes of an assertion
                isinstance(metrics.definition(limit, self.scope), ast.BinOp),
                number,
                names,
                self.is_returned,
            )
        )
        return len(comparisons) - 1

    def visit_comparison(self, node: ast.Compare, wanted: bool) -> None:
        operator = _OPERATORS.get(type(node.ops[0])) if len(node.ops) == 1 else None
        row = self.compare(node.left, operator, node.comparators[0], wanted) if operator else None
        if row is not None:
            self.replacements[node] = lambda old: _runtime_call(
                "compare", old, row, old.left, old.comparators[0]
            )
        is_equality = len(node.ops) == 1 and isinstance(node.ops[0], ast.Eq) and wanted
        if is_equality and "approx" in (last_name(node.left), last_name(node.comparators[0])):
            self.replacements[node] = lambda old: _runtime_call(
                "approximately", old, old.left, old.comparators[0]
            )

    def visit_call(self, node: ast.Call, wanted: bool) -> None:
        inner = metrics.operand_of(node, ("bool", "item", "all" if wanted else "any"))
        if inner is not None:
            self.visit(inner.elt if isinstance(inner, ast.GeneratorExp) else inner, wanted)
        elif CHECKER.search(last_name(node)):
            is_returned = self.is_returned

            def wrap(old: ast.Call) -> ast.Call:
                old.func = _runtime_call("asserted", old.func, old.func, wanted, is_returned)
                return old

            self.replacements[node] = wrap

    def visit(self, node: ast.expr, wanted: bool) -> None:
        """The test fails unless the truth of this expression, or of each element, is `wanted`."""
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            self.visit(node.operand, not wanted)
        elif isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And if wanted else ast.Or):
            for part in node.values:
                self.visit(part, wanted)
        elif isinstance(node, ast.Compare):
            self.visit_comparison(node, wanted)
        elif isinstance(node, ast.Call):
            self.visit_call(node, wanted)
        elif isinstance(node, ast.Name) and len(uses_of(self.scope, node.id)) == 1:
            value = metrics.definition(node, self.scope)
            if value is not node:
                self.visit(value, wanted)

    def visit_method(self, node: ast.Call) -> None:
        name = last_name(node)
        if any(isinstance(argument, ast.Starred) for argument in node.args):
            return
        if name in ("assertTrue", "assertFalse") and node.args:
            self.visit(node.args[0], name == "assertTrue")
        elif name == "assertAlmostEqual":
            self.replacements[node.func] = lambda old: _runtime_call("almost_equal", old, old)
        elif name in _METHODS and len(node.args) >= 2:
            row = self.compare(node.args[0], _METHODS[name], node.args[1], True)

            def wrap(old: ast.Call) -> ast.Call:
                old.func = _runtime_call("comparing", old.func, row, old.func)
                return old

            if row is not None:
                self.replacements[node] = wrap

    def find(self, parent: ast.AST) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.Assert):
                self.visit(node.test, True)
            elif isinstance(node, ast.If) and ends_in_failure(node.body):
                self.visit(node.test, False)
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                self.visit_method(node.value)
            elif isinstance(node, ast.Return) and node.value and CHECKER.search(self.scope.name):
                self.is_returned = True
                self.visit(node.value, True)
                self.is_returned = False
            if not isinstance(node, (*FUNCTIONS, ast.ClassDef, ast.expr)):
                self.find(node)


class _Replacing(ast.NodeTransformer):
    def __init__(self, replacements: dict[ast.AST, Any]) -> None:
        self.replacements = replacements

    def visit(self, node: ast.AST) -> Any:
        self.generic_visit(node)
        return self.replacements[node](node) if node in self.replacements else node


def _may_be_helper(function: Function, declared: set[str]) -> bool:
    if function.name in declared:
        return True
    takes_tolerance = {"atol", "rtol", "tol", "tolerance"} & set(all_parameters(function))
    is_plain = isinstance(function, ast.FunctionDef) and not function.name.startswith("test")
    return bool(takes_tolerance) and is_plain


def _import_runtime(tree: ast.Module) -> None:
    """A docstring and the imports from __future__ must stay first."""
    start = 0 if ast.get_docstring(tree) is None else 1
    while getattr(tree.body[start], "module", None) == "__future__":
        start += 1
    tree.body.insert(start, ast.ImportFrom(__name__, [ast.alias(RUNTIME)], 0))


def rewrite(tree: ast.Module, is_test_code: bool, declared: set[str], only_checkers: bool) -> bool:
    """Changes the tree in place, and returns whether there was anything to change."""
    replacements: dict[ast.AST, Any] = {}
    helpers = []
    for function in [node for node in ast.walk(tree) if isinstance(node, FUNCTIONS)]:
        is_checker = bool(CHECKER.search(function.name)) or function.name in declared
        is_compiled = any(_COMPILED.search(ast.unparse(d)) for d in function.decorator_list)
        if is_compiled or (only_checkers and not is_checker):
            continue
        conditions = _Conditions(function, is_test_code)
        conditions.find(function)
        replacements.update(conditions.replacements)
        if (is_checker or is_test_code) and _may_be_helper(function, declared):
            helpers.append(function)
    _Replacing(replacements).visit(tree)
    for function in helpers:
        decorator = ast.Attribute(ast.Name(RUNTIME, ast.Load()), "helper", ast.Load())
        function.decorator_list.append(decorator)
    if replacements or helpers:
        _import_runtime(tree)
    ast.fix_missing_locations(tree)
    return bool(replacements or helpers)
