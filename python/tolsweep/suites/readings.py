"""Reads the arguments of a library's predicate as |first - second| <= atol + rtol * |second|."""

from __future__ import annotations

import math
import numbers
from typing import Any, NamedTuple

from .arrays import Sides, is_array, is_readable
from .spelling import Check

_ALLCLOSE_DEFAULTS = {"rtol": 1e-5, "atol": 1e-8}  # of PyTorch, numpy and JAX alike
_ARRAY_LIBRARIES = ("torch", "numpy", "jax")


class Reading(NamedTuple):
    check: Check
    sides: Sides
    tolerance: tuple[float, float]


def as_tolerance(atol: Any, rtol: Any) -> tuple[float, float] | None:
    """None if either has a value for each element."""
    try:
        return (float(atol), float(rtol)) if is_readable(atol) and is_readable(rtol) else None
    except (TypeError, ValueError, RuntimeError):
        return None


def _reading(check: Check, first: Any, second: Any, atol: Any, rtol: Any) -> Reading | None:
    tolerance = as_tolerance(atol, rtol)
    return Reading(check, Sides(first, second), tolerance) if tolerance else None


def _read_larger_of(
    check: Check, first: Any, second: Any, atol: float, rtol: float
) -> Reading | None:
    """For a predicate that takes the larger of its two tolerances, and not their sum."""
    absolute, relative = check.keywords
    if not (atol and rtol):
        keywords = (None, relative) if rtol else (absolute, None)
        return _reading(check._replace(keywords=keywords), first, second, atol, rtol)
    if not (isinstance(second, numbers.Real) and math.isfinite(second)):
        return None
    check = check._replace(keywords=(None, None), is_computed=True)
    return _reading(check, first, second, max(atol, rtol * abs(float(second))), 0)


def _read_isclose(a: Any, b: Any, rel_tol: float = 1e-9, abs_tol: float = 0) -> Reading | None:
    """An abs_tol is taken to decide alone, unless the call has changed rel_tol too."""
    check = Check("close", "isclose", ("a", "b"), ("abs_tol", "rel_tol"))
    is_absolute = abs_tol > 0 and rel_tol <= 1e-9
    return _read_larger_of(check, float(a), float(b), abs_tol, 0 if is_absolute else rel_tol)


def read_approx(value: Any, approx: Any) -> Reading | None:
    """For `value == pytest.approx(...)`. Its default of 1e-12 for `abs` is left out."""
    if not type(approx).__name__.startswith("Approx"):
        return None
    parameters = ("expected", "rel", "abs")
    check = Check("close", "approx", parameters, ("abs", "rel"), names=("got", "want"))
    rtol = 1e-6 if approx.rel is None and approx.abs is None else approx.rel or 0
    return _read_larger_of(check, value, approx.expected, approx.abs or 0, rtol)


def read_almost_equal(
    first: Any, second: Any, places: Any = None, msg: Any = None, delta: Any = None, **_: Any
) -> Reading | None:
    """For assertAlmostEqual. Only a delta can be patched, and not a number of places."""
    parameters = ("first", "second", "places", "msg", "delta")
    keywords = ("delta" if places is None else None, None)
    atol = 0.5 * 10.0 ** -(7 if places is None else places) if delta is None else delta
    return _reading(
        Check("close", "assertAlmostEqual", parameters, keywords), first, second, atol, 0
    )


def read_call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Reading | None:
    """None unless the function is a library's allclose or isclose."""
    if function is math.isclose:
        return _read_isclose(*args, **kwargs)
    name = getattr(function, "__name__", "")
    owner = getattr(function, "__self__", None)
    library = (getattr(function, "__module__", None) or "").partition(".")[0]
    if name not in ("allclose", "isclose") or not (is_array(owner) or library in _ARRAY_LIBRARIES):
        return None
    names = ("other", "rtol", "atol") if is_array(owner) else ("input", "other", "rtol", "atol")
    given = {"input": owner, **_ALLCLOSE_DEFAULTS, **dict(zip(names, args)), **kwargs}
    first, second = given.get("a", given["input"]), given.get("b", given.get("other"))
    return _reading(Check("close", name, names), first, second, given["atol"], given["rtol"])
