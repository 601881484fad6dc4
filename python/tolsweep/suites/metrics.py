"""Reads from its syntax what one side of a bare comparison measures."""

from __future__ import annotations

import ast
import re

from .sources import assigned_values, last_name

_NAMES = {
    "decibels": r"s[qi]?nr|_db\b|log10",
    "similarity": r"cos(ine|_?sim)|(\b|_)(cos|sim)(\b|_)(?!\()|similarity|corr(coef|elation)",
    "error": r"(\b|_)(err(or)?s?|diffs?|dist(ance)?|n?r?mse|mae)(\b|_|\d)|mismatch",
}
_SIZES = ("abs", "absolute", "fabs", "norm", "vector_norm", "square", "pow")
_CONVERSIONS = ("item", "float", "double", "cpu", "detach", "numpy", "flatten", "asarray")
_LIBRARIES = ("torch", "np", "numpy", "jnp", "math")
_MOST_STEPS = 4  # through variables


def definition(node: ast.expr, scope: ast.AST) -> ast.expr:
    """What a variable was last given before this use. Any other expression stands for itself."""
    if not isinstance(node, ast.Name):
        return node
    earlier = [value for value in assigned_values(scope, node.id) if value.lineno < node.lineno]
    return earlier[-1] if earlier else node


def _expanded(node: ast.expr, scope: ast.AST, steps: int = _MOST_STEPS) -> list[ast.AST]:
    """Every part of the expression, and of its variables' definitions."""
    parts = list(ast.walk(node))
    for name in [part for part in parts if isinstance(part, ast.Name) and steps > 0]:
        if (value := definition(name, scope)) is not name:
            parts += _expanded(value, scope, steps - 1)
    return parts


def _is_subtraction(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub)


def kind_of(node: ast.expr, scope: ast.AST, is_upper: bool) -> str:
    """ "error" if 0 is exact, "similarity" if 1 is, "decibels", or else "other"."""
    words = f"{ast.unparse(node)} {ast.unparse(definition(node, scope))}"
    named = [kind for kind, pattern in _NAMES.items() if re.search(pattern, words, re.I)]
    if not is_upper:
        return named[0] if named and named[0] != "error" else "other"
    parts = _expanded(node, scope, steps=2)
    has_size = any(last_name(part) in _SIZES or isinstance(part, ast.Pow) for part in parts)
    return (
        "error" if "error" in named or (has_size and any(map(_is_subtraction, parts))) else "other"
    )


def function_of(node: ast.expr, scope: ast.AST) -> str:
    """The name of the plain function that computes a metric, if one does."""
    node = _unconverted(node, scope)
    return getattr(node.func, "id", "") if isinstance(node, ast.Call) else ""


def is_in_decibels(function: object) -> bool:
    """For a metric whose name does not say."""
    return "log10" in getattr(getattr(function, "__code__", None), "co_names", ())


def operand_of(node: ast.expr, names: tuple[str, ...]) -> ast.expr | None:
    """x, of `x.name()`, `name(x)` or `library.name(x)`."""
    if not isinstance(node, ast.Call) or last_name(node) not in names or node.keywords:
        return None
    owner = node.func.value if isinstance(node.func, ast.Attribute) else None
    if owner is None or last_name(owner) in _LIBRARIES:
        return node.args[0] if len(node.args) == 1 else None
    return None if node.args else owner


def _unconverted(node: ast.expr, scope: ast.AST) -> ast.expr:
    for _ in range(2 * _MOST_STEPS):
        node = operand_of(node, _CONVERSIONS) or definition(node, scope)
    return node


def subtraction_of(node: ast.expr, scope: ast.AST) -> ast.BinOp | None:
    """The a - b of an expression that is |a - b|, or the largest element of that."""
    node = _unconverted(node, scope)
    node = _unconverted(operand_of(node, ("max", "amax")) or node, scope)
    inside = operand_of(node, ("abs", "absolute", "fabs"))
    inside = inside and _unconverted(inside, scope)
    return inside if isinstance(inside, ast.BinOp) and _is_subtraction(inside) else None


def is_limit(node: ast.expr, scope: ast.AST) -> bool:
    """For a comparison that is written the other way round, such as `tol > error`."""
    return isinstance(definition(node, scope), ast.Constant) or bool(
        re.search(r"tol|thresh|limit|eps", last_name(node), re.I)
    )
