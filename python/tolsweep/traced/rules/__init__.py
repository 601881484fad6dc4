"""The table of rules. docs/bounds-traced.md derives them, as (T1) to (T19)."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ..tape import Step, aten_names
from . import arithmetic, functions, jumps, moves, sums
from .estimate import estimate
from .rule import Role, Rule

__all__ = ["ESTIMATE", "PRODUCTS", "RULES", "SCANS", "SUMS", "UNINITIALISED", "Role", "rule_for"]

_EMPTIES = "empty empty_like empty_strided empty_permuted new_empty new_empty_strided"
_PRODUCTS = "mm bmm _int_mm"


def _index_put(m: Any, y: Any, x: Any, indices: Any, values: Any, adds: bool = False) -> Any:
    return (sums.scattered_sum if adds else moves.moved)(0, 2)(m, y, x, indices, values, adds)


def _scatter(m: Any, y: Any, *args: Any, reduce: str | None = None) -> Any:
    if reduce is None:
        return moves.scatter(m, y, *args)
    return _reduce_into(m, y, *args, reduce=reduce)


def _reduce_into(m: Any, y: Any, *args: Any, **kwargs: Any) -> Any:
    """scatter_reduce and index_reduce. The terms of a mean are counted by their weights."""
    how = kwargs.get("reduce") or args[4]
    if how in ("sum", "add"):
        return sums.scattered_sum(0, 3)(m, y, *args, **kwargs)
    return sums.reduced_into(m, y, how, *args, **kwargs)


def _window(y: Any, x: Any, size: Any, *_: Any) -> int:
    return int(max(size)) ** (x.dim() - 2) if len(size) == 1 else math.prod(size)


def _window_of_backward(y: Any, dy: Any, x: Any, size: Any, *_: Any) -> int:
    return _window(y, x, size)


_TABLE: dict[Role, dict[str, Callable[..., Any]]] = {
    Role.MOVES: {
        f"{_EMPTIES} zeros zeros_like new_zeros ones ones_like new_ones eye": moves.exact,
        "_efficientzerotensor tril_indices triu_indices": moves.exact,
        "full full_like new_full scalar_tensor": moves.filled,
        "arange linspace": moves.spaced,
        "_to_copy": moves.cast,
        "clone _conj _conj_physical": moves.same,
        "neg _neg_view": moves.negated,
        "abs": moves.absolute,
        "complex view_as_complex": moves.joined,
        "view_as_real": moves.parted,
        "where": moves.where,
        "gather": moves.gather,
        "cat stack flip roll repeat tril triu diag_embed im2col": moves.moved(0),
        "index _unsafe_index index_select embedding take masked_select": moves.moved(0),
        "select_backward slice_backward diagonal_backward": moves.moved(0),
        "masked_scatter_backward": moves.moved(0),
        "pixel_shuffle pixel_unshuffle channel_shuffle max_unpool2d max_unpool3d": moves.moved(0),
        "reflection_pad1d reflection_pad2d reflection_pad3d": moves.moved(0),
        "replication_pad1d replication_pad2d replication_pad3d": moves.moved(0),
        "upsample_nearest1d upsample_nearest2d upsample_nearest3d": moves.moved(0),
        "_upsample_nearest_exact1d _upsample_nearest_exact2d": moves.moved(0),
        "_upsample_nearest_exact3d": moves.moved(0),
        "select_scatter slice_scatter diagonal_scatter as_strided_scatter": moves.moved(0, 1),
        "constant_pad_nd masked_scatter": moves.moved(0, 2),
        "index_copy index_fill": moves.moved(0, 3),
    },
    Role.SELECTS: {
        "amax amin minimum fmin fmax": jumps.monotone,
        "maximum": jumps.maximum,
        "relu": jumps.rectified,
        "clamp clamp_min clamp_max": jumps.clamp,
        "round floor ceil trunc sign sgn": jumps.stepped,
        "eq ne": jumps.compared,
        "lt le gt ge": jumps.ordered,
        "logical_not signbit": jumps.is_zero,
        "isnan isinf isposinf isneginf": jumps.classified,
        "any all logical_and logical_or bitwise_and bitwise_or": jumps.logical,
        "argmax argmin": jumps.argument,
        "max min median nanmedian sort": jumps.ranked(1),
        "topk kthvalue": jumps.ranked(2),
        "max_pool2d_with_indices max_pool3d_with_indices cummax cummin": jumps.pooled,
        "adaptive_max_pool2d adaptive_max_pool3d": jumps.pooled,
        "searchsorted bucketize": jumps.searched,
        "bitwise_not bitwise_xor logical_xor floor_divide remainder fmod": arithmetic.of_integers,
        "bitwise_left_shift bitwise_right_shift __lshift__ __rshift__": arithmetic.of_integers,
        "nonzero nonzero_static repeat_interleave": moves.steered,
        "_unique2 unique_consecutive unique_dim": moves.steered,
        "scatter": _scatter,
        "index_put _unsafe_index_put put": _index_put,
    },
    Role.ROUNDS: {
        "add": arithmetic.add,
        "sub": arithmetic.subtract,
        "rsub": arithmetic.subtract_from,
        "mul": arithmetic.multiply,
        "div": arithmetic.divide,
        "reciprocal": arithmetic.reciprocal,
        **{name: function.radius for name, function in functions.SMOOTH.items()},
        "tanh": functions.hyperbolic_tangent,
        "sin cos": functions.periodic,
        "tan": functions.tangent,
        "polar": functions.polar,
        "atan2": functions.angle_of,
        "hypot": functions.hypotenuse,
        "pow": functions.power,
        "_softmax _safe_softmax": functions.softmax,
        "_log_softmax": functions.log_softmax,
        "logsumexp": functions.log_sum_exp,
        "logcumsumexp": functions.log_cumsum_exp,
        "sum": sums.total,
        "mean": sums.mean,
        "cumsum": sums.cumulative_sum,
        "prod cumprod": sums.product_of_terms,
        "index_add scatter_add": sums.scattered_sum(0, 3),
        "scatter_reduce index_reduce": _reduce_into,
        "col2im unfold_backward": sums.scattered_sum(0),
        "max_pool2d_with_indices_backward max_pool3d_with_indices_backward": sums.scattered_sum(0),
        "adaptive_max_pool2d_backward adaptive_max_pool3d_backward": sums.scattered_sum(0),
        "upsample_nearest1d_backward upsample_nearest2d_backward": sums.scattered_sum(0),
        "upsample_nearest3d_backward _upsample_nearest_exact1d_backward": sums.scattered_sum(0),
        "_upsample_nearest_exact2d_backward": sums.scattered_sum(0),
        "_upsample_nearest_exact3d_backward replication_pad1d_backward": sums.scattered_sum(0),
        "replication_pad2d_backward replication_pad3d_backward": sums.scattered_sum(0),
        "upsample_linear1d upsample_bilinear2d upsample_trilinear3d": sums.resampled,
        "upsample_linear1d_backward upsample_bilinear2d_backward": sums.resampled,
        "upsample_trilinear3d_backward": sums.resampled,
        "avg_pool2d avg_pool3d": sums.averaged(_window),
        "avg_pool2d_backward avg_pool3d_backward": sums.averaged(_window_of_backward),
        "_adaptive_avg_pool2d _adaptive_avg_pool3d": sums.averaged(sums.window_between),
        "_adaptive_avg_pool2d_backward": sums.averaged(sums.window_between),
        "_adaptive_avg_pool3d_backward": sums.averaged(sums.window_between),
        _PRODUCTS: sums.matrix_product,
        "convolution": sums.convolution,
        "convolution_backward": sums.convolution_backward,
    },
}


RULES = {
    name: Rule(role, radius)
    for role, rows in _TABLE.items()
    for names, radius in rows.items()
    for name in aten_names(names)
}
RULES["tolsweep.quantise"] = Rule(Role.SELECTS, jumps.quantised)
RULES["tolsweep.reinterpret"] = Rule(Role.SELECTS, moves.reinterpreted)
ESTIMATE = Rule(Role.ROUNDS, estimate)

UNINITIALISED = aten_names(_EMPTIES)
PRODUCTS = aten_names(f"{_PRODUCTS} convolution convolution_backward")
SUMS = aten_names("sum mean")
SCANS = aten_names("cumsum cumprod logcumsumexp")

_ON_COMPLEX = aten_names("add sub rsub mul div polar sum mean cumsum mm bmm")


def rule_for(step: Step) -> Rule:
    rule = RULES.get(step.name, ESTIMATE)
    if rule.role is Role.MOVES or step.name in _ON_COMPLEX:
        return rule
    is_complex = any(slot and slot.dtype.is_complex for slot in (*step.reads, *step.results))
    return ESTIMATE if is_complex else rule
