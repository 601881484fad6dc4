"""Each op but attention, as a call to PyTorch's own kernel.

A backward op calls aten's backward kernel when the saved results are given, and otherwise
differentiates the forward one with autograd. `route` runs a function eagerly, decomposed or
compiled.

A finding's script holds a copy of its op's function, and of all that this uses: see
fuzz/reproducer/python_source.h. So a function has its op's name, with an underscore after a
built-in's, and of tolsweep it uses only Unsupported.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Optional

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._prims_common import suggest_memory_format

from .errors import Unsupported

aten = torch.ops.aten
Route = Callable[..., Any]  # route(function, *arguments)
Maybe = Optional[Tensor]  # noqa: UP045 (evaluated, so it must suit Python 3.9)

_HALVES = (torch.float16, torch.bfloat16)


def need_one_dtype(*tensors: Maybe) -> None:
    if len({tensor.dtype for tensor in tensors if tensor is not None}) > 1:
        raise Unsupported("PyTorch needs these operands in one dtype")


def _parameters(x: Tensor, *tensors: Maybe) -> Sequence[Any]:
    """Parameters and statistics in the one dtype that a norm wants: x's, or f32 beside 16 bits.

    Only widening is done, which changes no value.
    """
    dtypes = {tensor.dtype for tensor in tensors if tensor is not None}
    if dtypes <= {x.dtype} or (dtypes == {torch.float32} and x.dtype in _HALVES):
        return tensors
    if any(dtype.itemsize == 1 for dtype in (x.dtype, *dtypes)):
        raise Unsupported("PyTorch's norms take no 8-bit operands")
    wide = reduce(torch.promote_types, dtypes, x.dtype)
    if wide == torch.float64 and x.dtype != wide:
        raise Unsupported("PyTorch takes f64 parameters only with an f64 x")
    return [None if tensor is None else tensor.to(wide) for tensor in tensors]


def _norm_operands(x: Tensor, *tensors: Maybe) -> list[Any]:
    """x and its parameters, for layer, RMS and group norm.

    CUDA's kernels take them all in one dtype, so there x is widened too, as autocast does.
    """
    tensors = tuple(_parameters(x, *tensors))
    if not x.is_cuda:
        return [x, *tensors]
    dtype = next((tensor.dtype for tensor in tensors if tensor is not None), x.dtype)
    return [x.to(dtype), *tensors]


def _as_accumulated(x: Tensor, *tensors: Maybe) -> list[Any]:
    """In the dtype in which CUDA's kernels add up x, which is how most of them save statistics."""
    if x.dtype.itemsize == 1:
        raise Unsupported("PyTorch's norms take no 8-bit operands")
    dtype = torch.promote_types(x.dtype, torch.float32)
    return [None if tensor is None else tensor.to(dtype) for tensor in _parameters(x, *tensors)]


def _dense(tensor: Maybe) -> Maybe:
    return None if tensor is None else tensor.contiguous()


def _cpu_saved(x: Tensor, weight: Maybe, mean: Tensor, rstd: Tensor, n: int) -> Any:
    """The weight and the statistics, for the CPU's backward kernels of layer and group norm."""
    if weight is None:  # its dtype is how the kernel learns that of the statistics
        weight = torch.ones(n, dtype=mean.dtype)
    # These kernels only ever meet statistics from their own forward pass, which are dense.
    return _parameters(x, weight, mean.contiguous(), rstd.contiguous())


def gradients(route: Route, forward: Any, dy: Tensor, inputs: Sequence[Maybe], *rest: Any) -> Any:
    """The gradient of forward(*inputs, *rest)[0] for each input that is present."""
    leaves = [None if tensor is None else tensor.detach().requires_grad_() for tensor in inputs]
    y = route(forward, *leaves, *rest)[0]
    found = iter(torch.autograd.grad(y, [leaf for leaf in leaves if leaf is not None], dy))
    return [None if leaf is None else next(found) for leaf in leaves]


def _norm_gradients(
    route: Route, forward: Any, dy: Tensor, x: Tensor, weight: Maybe, *rest: Any
) -> Any:
    bias = None if weight is None else torch.zeros_like(weight)
    return gradients(route, forward, dy.to(x.dtype), (x, weight, bias), *rest)


def _native_batch_norm(
    x: Tensor, weight: Maybe, bias: Maybe, mean: Maybe, var: Maybe, training: bool, eps: float
) -> Any:
    return aten.native_batch_norm.default(x, weight, bias, mean, var, training, 0.0, eps)


def _cudnn_batch_norm(
    x: Tensor, weight: Maybe, bias: Maybe, mean: Maybe, var: Maybe, training: bool, eps: float
) -> Any:
    x = x.contiguous(memory_format=suggest_memory_format(x))
    parameters = [_dense(tensor) for tensor in (weight, bias, mean, var)]
    return aten.cudnn_batch_norm.default(x, *parameters, training, 0.0, eps)[:3]


def _goes_to_cudnn(x: Tensor, weight: Maybe, bias: Maybe, training: bool, eps: float) -> bool:
    """Whether F.batch_norm would hand this call to cuDNN."""
    # It refuses to train on one value a channel, which only the native kernel can be asked to do.
    if not x.is_cuda or weight is None or bias is None or (training and x.numel() <= x.shape[1]):
        return False
    # Of the running statistics, the choice asks only that they exist.
    choice = torch._C._select_batch_norm_backend(x, weight, bias, weight, weight, training, eps)
    return bool(choice.name == "Cudnn")


def _batch_norm_kernel(x: Tensor, weight: Maybe, bias: Maybe, training: bool, eps: float) -> Any:
    return (
        _cudnn_batch_norm if _goes_to_cudnn(x, weight, bias, training, eps) else _native_batch_norm
    )


def batch_norm(
    route: Route,
    x: Tensor,
    weight: Maybe,
    bias: Maybe,
    running_mean: Maybe,
    running_var: Maybe,
    eps: float,
    training: bool,
) -> Any:
    weight, bias, mean, var = _parameters(x, weight, bias, running_mean, running_var)
    forward = _batch_norm_kernel(x, weight, bias, training, eps)
    return route(forward, x, weight, bias, mean, var, training, eps)


def _native_batch_norm_backward(
    dy: Tensor, x: Tensor, weight: Maybe, mean: Tensor, rstd: Tensor, training: bool, eps: float
) -> Any:
    backward = aten.native_batch_norm_backward.default
    # CUDA's kernel shapes the parameters' gradients after the weight, so it needs one for them.
    wanted = [True, *[weight is not None or not x.is_cuda] * 2]
    if training:
        return backward(dy, x, weight, None, None, mean, rstd, True, eps, wanted)
    # In eval mode it takes a variance. With no eps, 1 / rstd^2 gives rstd back to an f32 rounding.
    return backward(dy, x, weight, mean, rstd.pow(-2), mean[:0], rstd[:0], False, 0.0, wanted)


def _cudnn_batch_norm_backward(
    dy: Tensor, x: Tensor, weight: Tensor, mean: Tensor, rstd: Tensor, eps: float
) -> Any:
    layout = suggest_memory_format(x)
    dy, x = (tensor.contiguous(memory_format=layout) for tensor in (dy, x))
    weight = weight.contiguous()
    # Only a forward call can fill the space that cuDNN reserves for its backward one.
    reserve = aten.cudnn_batch_norm.default(x, weight, weight, None, None, True, 0.0, eps)[3]
    return aten.cudnn_batch_norm_backward.default(
        x, dy, weight, None, None, mean, rstd, eps, reserve
    )


def batch_norm_backward(
    route: Route,
    dy: Tensor,
    x: Tensor,
    weight: Maybe,
    mean: Maybe,
    rstd: Maybe,
    eps: float,
    training: bool,
) -> Any:
    need_one_dtype(dy, x)
    # The forward pass, which chose the kernel, had the weight as it is and statistics of its own.
    (unwidened,) = _parameters(x, weight)
    if mean is None or rstd is None:
        forward = _batch_norm_kernel(x, unwidened, unwidened, True, eps)
        return _norm_gradients(route, forward, dy, x, unwidened, None, None, True, eps)
    if not training and rstd.dtype.itemsize < 4:
        rstd = rstd.float()
    widen = _as_accumulated if x.is_cuda else _parameters
    parameters = widen(x, weight, mean.contiguous(), rstd.contiguous())
    if training and _goes_to_cudnn(x, unwidened, unwidened, True, eps):
        return route(_cudnn_batch_norm_backward, dy, x, *parameters, eps)
    return route(_native_batch_norm_backward, dy, x, *parameters, training, eps)


def _layer_norm(x: Tensor, weight: Maybe, bias: Maybe, eps: float) -> Any:
    return aten.native_layer_norm.default(x, x.shape[-1:], weight, bias, eps)


def layer_norm(route: Route, x: Tensor, weight: Maybe, bias: Maybe, eps: float) -> Any:
    return route(_layer_norm, *_norm_operands(x, weight, bias), eps)


def _layer_norm_backward(dy: Tensor, x: Tensor, weight: Maybe, mean: Tensor, rstd: Tensor) -> Any:
    bias = None if weight is None else torch.zeros_like(weight)
    wanted = [True, weight is not None, weight is not None]
    return aten.native_layer_norm_backward.default(
        dy, x, x.shape[-1:], mean[:, None], rstd[:, None], weight, bias, wanted
    )


def layer_norm_backward(
    route: Route, dy: Tensor, x: Tensor, weight: Maybe, mean: Maybe, rstd: Maybe, eps: float
) -> Any:
    need_one_dtype(dy, x)
    if mean is None or rstd is None:
        return _norm_gradients(route, _layer_norm, dy, *_norm_operands(x, weight), eps)
    if not x.is_cuda:
        return route(_layer_norm_backward, dy, x, *_cpu_saved(x, weight, mean, rstd, x.shape[-1]))
    x, weight = _norm_operands(x, weight)
    statistics = _as_accumulated(x, mean.contiguous(), rstd.contiguous())
    return route(_layer_norm_backward, dy.to(x.dtype), x, weight, *statistics)


def _rms_norm(x: Tensor, weight: Maybe, eps: float) -> Any:
    if hasattr(aten, "_fused_rms_norm"):
        return aten._fused_rms_norm.default(x, x.shape[-1:], weight, eps)
    return (F.rms_norm(x, x.shape[-1:], weight, eps),)


def rms_norm(route: Route, x: Tensor, weight: Maybe, eps: float) -> Any:
    return route(_rms_norm, *_norm_operands(x, weight), eps)


def _rms_norm_backward(dy: Tensor, x: Tensor, weight: Maybe, rstd: Tensor) -> Any:
    backward: Any = aten._fused_rms_norm_backward.default
    if not x.is_cuda:  # where PyTorch has only the decomposition
        backward = torch._decomp.decomposition_table[backward]
    return backward(dy, x, x.shape[-1:], rstd[:, None], weight, [True, weight is not None])


def rms_norm_backward(
    route: Route, dy: Tensor, x: Tensor, weight: Maybe, rstd: Maybe, eps: float
) -> Any:
    need_one_dtype(dy, x)
    x, weight = _norm_operands(x, weight)
    dy = dy.to(x.dtype)
    if rstd is None:
        return gradients(route, _rms_norm, dy, (x, weight), eps)
    if not hasattr(aten, "_fused_rms_norm_backward"):
        raise Unsupported("this PyTorch has no such kernel; set `options: {saved: recomputed}`")
    (dense,) = _as_accumulated(x, rstd.contiguous()) if x.is_cuda else [rstd.contiguous()]
    return route(_rms_norm_backward, dy, x, weight, dense)


def _group_format(x: Tensor) -> torch.memory_format:
    """The layout to which torch.group_norm brings x, and autograd dy, before their kernels."""
    return torch.contiguous_format if x.is_cuda else suggest_memory_format(x)


def _group_norm(x: Tensor, weight: Maybe, bias: Maybe, groups: int, eps: float) -> Any:
    sizes = (x.shape[0], x.shape[1], math.prod(x.shape[2:]), groups)
    x = x.contiguous(memory_format=_group_format(x))
    return aten.native_group_norm.default(x, _dense(weight), _dense(bias), *sizes, eps)


def group_norm(route: Route, x: Tensor, weight: Maybe, bias: Maybe, eps: float, groups: int) -> Any:
    return route(_group_norm, *_norm_operands(x, weight, bias), groups, eps)


def _group_norm_backward(dy: Tensor, x: Tensor, weight: Maybe, mean: Tensor, rstd: Tensor) -> Any:
    sizes = (x.shape[0], x.shape[1], math.prod(x.shape[2:]), mean.shape[1])
    dy, x = (tensor.contiguous(memory_format=_group_format(x)) for tensor in (dy, x))
    wanted = [True, weight is not None, weight is not None]
    return aten.native_group_norm_backward.default(
        dy, x, mean, rstd, _dense(weight), *sizes, wanted
    )


def group_norm_backward(
    route: Route,
    dy: Tensor,
    x: Tensor,
    weight: Maybe,
    mean: Maybe,
    rstd: Maybe,
    eps: float,
    groups: int,
) -> Any:
    need_one_dtype(dy, x)
    if mean is None or rstd is None:
        return _norm_gradients(route, _group_norm, dy, *_norm_operands(x, weight), groups, eps)
    if not x.is_cuda:
        return route(_group_norm_backward, dy, x, *_cpu_saved(x, weight, mean, rstd, x.shape[1]))
    # Unlike CUDA's other norms, this one reads its statistics in the dtype of x.
    x, *saved = _norm_operands(x, weight, mean.contiguous(), rstd.contiguous())
    return route(_group_norm_backward, dy.to(x.dtype), x, *saved)


def _var_mean(x: Tensor, correction: int) -> Any:
    return torch.var_mean(x, -1, correction=correction)


def var_mean(route: Route, x: Tensor, correction: int) -> Any:
    return route(_var_mean, x, correction)


def sum_(route: Route, x: Tensor) -> Any:
    return route(torch.sum, x, -1)


def softmax(route: Route, x: Tensor, empty_row: str = "nan") -> Any:
    if empty_row == "zero":
        if not hasattr(aten, "_safe_softmax"):
            raise Unsupported("this PyTorch has no _safe_softmax")
        return route(aten._safe_softmax.default, x, -1)
    return route(torch.softmax, x, -1)


def log_softmax(route: Route, x: Tensor) -> Any:
    return route(torch.log_softmax, x, -1)


def softmax_backward(route: Route, dy: Tensor, y: Tensor) -> Any:
    need_one_dtype(dy, y)
    return route(aten._softmax_backward_data.default, dy, y, -1, y.dtype)


def _cross_entropy(x: Tensor, target: Tensor, reduction: str, smoothing: float, ignore: int) -> Any:
    return F.cross_entropy(
        x, target, ignore_index=ignore, reduction=reduction, label_smoothing=smoothing
    )


def cross_entropy(
    route: Route,
    x: Tensor,
    target: Tensor,
    reduction: str,
    label_smoothing: float,
    ignore_index: int,
) -> Any:
    return route(_cross_entropy, x, target, reduction, label_smoothing, ignore_index)


def _loss_alone(*arguments: Any) -> Any:
    return (_cross_entropy(*arguments),)


def cross_entropy_backward(
    route: Route,
    x: Tensor,
    target: Tensor,
    dloss: Tensor,
    reduction: str,
    label_smoothing: float,
    ignore_index: int,
) -> Any:
    need_one_dtype(dloss, x)
    options = (reduction, label_smoothing, ignore_index)
    return gradients(route, _loss_alone, dloss, (x,), target, *options)


def matmul(route: Route, a: Tensor, b: Tensor, c: Maybe) -> Any:
    need_one_dtype(a, b, c)
    if c is None:
        return route(torch.matmul, a, b)
    return route(torch.addmm if a.dim() == 2 else torch.baddbmm, c, a, b)


def _scaled_mm(a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor, dtype: Any) -> Any:
    # It checks the strides of unit axes too, which contiguous() leaves as they are.
    a_scale, b_scale = (s.clone(memory_format=torch.contiguous_format) for s in (a_scale, b_scale))
    return torch._scaled_mm(a, b, a_scale, b_scale, out_dtype=dtype)


def _in_sixteens(length: int) -> int:
    return -(-length // 16) * 16


def _as_fp8_rows(matrix: Tensor, rows: int) -> Tensor:
    """With k adjacent, and each row aligned and padded with zeros, as cuBLAS needs of fp8."""
    shape = (rows, _in_sixteens(matrix.shape[1]))
    if (
        matrix.shape == shape
        and matrix.stride() == (shape[1], 1)
        and not matrix.storage_offset() % 16
    ):
        return matrix
    codes = torch.zeros(shape, dtype=torch.uint8, device=matrix.device)
    codes[: matrix.shape[0], : matrix.shape[1]] = matrix.view(torch.uint8)
    return codes.view(matrix.dtype)


def scaled_matmul(
    route: Route, a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor, scaling: str, **rest: Any
) -> Any:
    if scaling not in ("tensor", "row") or torch.uint8 in (a.dtype, b.dtype):
        raise Unsupported("torch._scaled_mm is called only on fp8 with tensor or row scales")
    n = b.shape[1]
    if a.is_cuda:
        a, b = _as_fp8_rows(a, a.shape[0]), _as_fp8_rows(b.t(), _in_sixteens(n)).t()
        b_scale = F.pad(b_scale, (0, b.shape[1] - n), value=1) if scaling == "row" else b_scale
    return route(_scaled_mm, a, b, a_scale, b_scale, rest["out_dtype"])[:, :n]
