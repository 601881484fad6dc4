"""Each op as the calls that the kernel `onednn` makes to oneDNN 3, by ctypes.

A function has its op's name, and takes the inputs, the options, and the outputs to fill.
tests/fuzz/test_library_scripts.py holds these to the kernel's own answers.
"""

from __future__ import annotations

import ctypes as C
import os
from typing import Any, NamedTuple

import numpy as np

dnnl = C.CDLL(os.environ.get("DNNL_LIBRARY", "libdnnl.so.3"))

DTYPES = {"float16": 1, "bfloat16": 2, "float32": 3, "float8_e5m2": 9, "float8_e4m3fn": 10}

ARGS = {
    **{"src": 1, "dst": 17, "weights": 33, "mean": 49, "variance": 50, "scale": 51, "shift": 52},
    **{"diff_src": 129, "diff_dst": 145, "diff_scale": 255, "diff_shift": 256},
}

TRAINING, BACKWARD, BACKWARD_DATA = 64, 128, 160

USE_GLOBAL_STATS, USE_SCALE, USE_SHIFT, RMS_NORM = 1, 2, 4, 32

SOFTMAX_ACCURATE, SOFTMAX_LOG, REDUCTION_SUM = 0x30000, 0x30001, 0x2FFF4


def new(function: str, *arguments: Any) -> C.c_void_p:
    made = C.c_void_p()
    status = getattr(dnnl, "dnnl_" + function)(C.byref(made), *arguments)
    if status != 0:
        raise RuntimeError(f"dnnl_{function} gave status {status}")
    return made


engine = new("engine_create", 1, C.c_size_t(0))

stream = new("stream_create", engine, 1)


def md(a: np.ndarray) -> C.c_void_p:
    dims = C.c_int64 * 12
    strides = dims(*(stride // a.itemsize for stride in a.strides))
    dtype = DTYPES[a.dtype.name]
    return new("memory_desc_create_with_strides", a.ndim, dims(*a.shape), dtype, strides)


def plan(primitive: str, *arguments: Any, attributes: Any = None) -> C.c_void_p:
    return new(primitive + "_primitive_desc_create", engine, *arguments, attributes)


def execute(planned: C.c_void_p, **arrays: Any) -> None:
    words = []
    for name, a in arrays.items():
        if a is not None:
            memory = new("memory_create", md(a), engine, C.c_void_p(a.ctypes.data))
            words += [ARGS[name], memory.value]
    arguments = (C.c_int64 * len(words))(*words)
    primitive = new("primitive_create", planned)
    if dnnl.dnnl_primitive_execute(primitive, stream, len(words) // 2, arguments) != 0:
        raise RuntimeError("dnnl_primitive_execute failed")
    dnnl.dnnl_stream_wait(stream)


def f32(a: Any) -> Any:
    return None if a is None else np.ascontiguousarray(a, np.float32)


class Norm(NamedTuple):
    primitive: str
    statistics: tuple[int, ...]  # their shape
    own: tuple[Any, ...]  # the arguments that only this primitive has
    flags: int

    def zeros(self) -> tuple[Any, np.ndarray]:
        """A mean and a variance."""
        mean = None if self.flags & RMS_NORM else np.zeros(self.statistics, np.float32)
        return mean, np.zeros(self.statistics, np.float32)

    def plan(self, way: str, kind: int, arrays: Any, eps: float, flags: int, *hint: Any) -> Any:
        rest = (*self.own, C.c_float(eps), self.flags | flags, *hint)
        return plan(f"{self.primitive}_{way}", kind, *map(md, arrays), *rest)


def batch_layout(x: np.ndarray, training: bool) -> Norm:
    return Norm("batch_normalization", x.shape[1:2], (), 0 if training else USE_GLOBAL_STATS)


def layer_layout(x: np.ndarray, flags: int = 0) -> Norm:
    return Norm("layer_normalization", x.shape[:1], (md(np.zeros(x.shape[:1], np.float32)),), flags)


def group_layout(x: np.ndarray, groups: int) -> Norm:
    return Norm("group_normalization", (x.shape[0], groups), (C.c_int64(groups),), 0)


def normalise(norm: Norm, x: Any, weight: Any, bias: Any, eps: float, y: Any, given: Any) -> Any:
    """Returns the mean and the variance."""
    mean, variance = given or norm.zeros()
    flags = USE_SCALE * (weight is not None) | USE_SHIFT * (bias is not None)
    planned = norm.plan("forward", TRAINING, (x, y), eps, flags)
    execute(planned, src=x, dst=y, scale=f32(weight), shift=f32(bias), mean=mean, variance=variance)
    return mean, variance


def norm_forward(norm: Norm, x: Any, weight: Any, eps: float, y: Any, **rest: Any) -> None:
    running = rest.get("running_mean"), rest.get("running_var")
    given = tuple(map(f32, running)) if norm.flags & USE_GLOBAL_STATS else None
    mean, variance = normalise(norm, x, weight, rest.get("bias"), eps, y, given)
    if rest.get("mean") is not None:
        rest["mean"][...] = mean
    if rest.get("rstd") is not None:
        rest["rstd"][...] = (variance.astype(np.float64) + np.float32(eps)) ** -0.5


def norm_backward(norm: Norm, dy: Any, x: Any, weight: Any, eps: float, **rest: Any) -> None:
    dx = rest["dx"]
    if rest["rstd"] is None:
        mean, variance = normalise(norm, x, weight, None, eps, dx, None)
    else:
        mean, variance, eps = f32(rest.get("mean")), f32(rest["rstd"].astype(np.float64) ** -2), 0
    wanted = [] if weight is None else [name for name in ("dweight", "dbias") if name in rest]
    sums = {name: np.zeros(weight.shape, np.float32) for name in wanted}
    flags = USE_SCALE * ("dweight" in sums) | USE_SHIFT * ("dbias" in sums)
    hint = norm.plan("forward", TRAINING, (x, dy), eps, flags)
    kind = BACKWARD if sums else BACKWARD_DATA
    execute(
        norm.plan("backward", kind, (dx, dy, x), eps, flags, hint),
        **{"diff_dst": dy, "src": x, "scale": f32(weight), "mean": mean, "variance": variance},
        **{"diff_src": dx, "diff_scale": sums.get("dweight"), "diff_shift": sums.get("dbias")},
    )
    for name, values in sums.items():
        rest[name][...] = values


def batch_norm(x: Any, training: bool, **rest: Any) -> None:
    norm_forward(batch_layout(x, training), x, **rest)


def batch_norm_backward(x: Any, training: bool, **rest: Any) -> None:
    norm_backward(batch_layout(x, training), x=x, **rest)


def layer_norm(x: Any, **rest: Any) -> None:
    norm_forward(layer_layout(x), x, **rest)


def layer_norm_backward(x: Any, **rest: Any) -> None:
    norm_backward(layer_layout(x), x=x, **rest)


def rms_norm(x: Any, **rest: Any) -> None:
    norm_forward(layer_layout(x, RMS_NORM), x, **rest)


def rms_norm_backward(x: Any, **rest: Any) -> None:
    norm_backward(layer_layout(x, RMS_NORM), x=x, **rest)


def group_norm(x: Any, groups: int, **rest: Any) -> None:
    norm_forward(group_layout(x, groups), x, **rest)


def group_norm_backward(x: Any, groups: int, **rest: Any) -> None:
    norm_backward(group_layout(x, groups), x=x, **rest)


def softmax(x: Any, y: Any, kind: int = SOFTMAX_ACCURATE) -> None:
    execute(plan("softmax_forward", TRAINING, kind, md(x), md(y), 1), src=x, dst=y)


def log_softmax(x: Any, y: Any) -> None:
    softmax(x, y, SOFTMAX_LOG)


def softmax_backward(dy: Any, y: Any, dx: Any) -> None:
    hint = plan("softmax_forward", TRAINING, SOFTMAX_ACCURATE, md(y), md(y), 1)
    planned = plan("softmax_backward", SOFTMAX_ACCURATE, md(dx), md(dy), md(y), 1, hint)
    execute(planned, diff_dst=dy, dst=y, diff_src=dx)


def sum_(x: Any, y: Any) -> None:
    column = y.reshape(-1, 1)
    planned = plan("reduction", REDUCTION_SUM, md(x), md(column), C.c_float(0), C.c_float(0))
    execute(planned, src=x, dst=column)


def matmul(a: Any, b: Any, c: Any, d: Any) -> None:
    attributes = new("primitive_attr_create")
    if c is not None:
        d[...], steps = c, new("post_ops_create")
        dnnl.dnnl_post_ops_append_sum(steps, C.c_float(1), 0, 0)
        dnnl.dnnl_primitive_attr_set_post_ops(attributes, steps)
    planned = plan("matmul", md(a), md(b), None, md(d), attributes=attributes)
    execute(planned, src=a, weights=b, dst=d)
