"""Which of PyTorch's calls are which of tolsweep's ops. To add one, write a function and a row.

A function takes the arguments that it needs by PyTorch's names, and returns the call in tolsweep's
terms, or raises `LeftOut`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch


class Call(NamedTuple):
    inputs: dict[str, Any]
    options: dict[str, object]


class LeftOut(Exception):
    """Why the op cannot express a call, as words that follow a count of such calls."""


def _rows(tensor: Any, shape: Sequence[int]) -> Any:
    """With the last axes, which have this shape, made one."""
    return None if tensor is None else tensor.flatten(-len(shape))


def _reducing(x: Any, dim: int | Sequence[int] | None) -> Any:
    """With the reduced axes made one, and last. No axes means all of them."""
    x = torch.atleast_1d(x)
    axes = [dim] if isinstance(dim, int) else list(dim or range(x.dim()))
    return x.movedim(axes, list(range(-len(axes), 0))).flatten(-len(axes))


def _layer_norm(input: Any, normalized_shape: Any, weight: Any, bias: Any, eps: float) -> Call:
    tensors = {"x": input, "weight": weight, "bias": bias}
    return Call({name: _rows(t, normalized_shape) for name, t in tensors.items()}, {"eps": eps})


def _layer_norm_backward(
    grad_out: Any, input: Any, normalized_shape: Any, mean: Any, rstd: Any, weight: Any
) -> Call:
    tensors = {"dy": grad_out, "x": input, "weight": weight}
    inputs = {name: _rows(tensor, normalized_shape) for name, tensor in tensors.items()}
    return Call({**inputs, "mean": mean.flatten(), "rstd": rstd.flatten()}, {})


def _rms_norm(input: Any, normalized_shape: Any, weight: Any, eps: float | None) -> Call:
    inputs = {"x": _rows(input, normalized_shape), "weight": _rows(weight, normalized_shape)}
    return Call(inputs, {"eps": eps})


def _rms_norm_backward(forward: Call, gradient: Any) -> Call:
    return Call(
        {"dy": gradient.reshape(forward.inputs["x"].shape), **forward.inputs}, forward.options
    )


def _image(tensor: Any) -> Any:
    return tensor.flatten(3) if tensor.dim() > 4 else tensor


def _group_norm(input: Any, weight: Any, bias: Any, group: int, eps: float) -> Call:
    return Call({"x": _image(input), "weight": weight, "bias": bias}, {"groups": group, "eps": eps})


def _group_norm_backward(
    grad_out: Any, input: Any, mean: Any, rstd: Any, weight: Any, group: int
) -> Call:
    inputs = {"dy": _image(grad_out), "x": _image(input), "weight": weight}
    return Call({**inputs, "mean": mean, "rstd": rstd}, {"groups": group})


def _batch_norm(
    input: Any,
    weight: Any,
    bias: Any,
    running_mean: Any,
    running_var: Any,
    training: bool,
    eps: float,
) -> Call:
    inputs = {"x": input, "weight": weight, "bias": bias}
    if not training:
        inputs.update(running_mean=running_mean, running_var=running_var)
    return Call(inputs, {"training": training, "eps": eps})


def _cudnn_batch_norm(
    input: Any,
    weight: Any,
    bias: Any,
    running_mean: Any,
    running_var: Any,
    training: bool,
    epsilon: float,
) -> Call:
    return _batch_norm(input, weight, bias, running_mean, running_var, training, epsilon)


def _batch_norm_backward(
    grad_out: Any,
    input: Any,
    weight: Any,
    running_mean: Any,
    running_var: Any,
    save_mean: Any,
    save_invstd: Any,
    train: bool,
    eps: float,
) -> Call:
    if not train:
        wide = torch.promote_types(running_var.dtype, torch.float32)
        save_mean, save_invstd = running_mean.to(wide), (running_var.to(wide) + eps).rsqrt()
    inputs = {"dy": grad_out, "x": input, "weight": weight, "mean": save_mean, "rstd": save_invstd}
    return Call(inputs, {"training": train, "eps": eps})


def _cudnn_batch_norm_backward(
    grad_output: Any, input: Any, weight: Any, save_mean: Any, save_var: Any, epsilon: float
) -> Call:
    """What it calls a variance is the reciprocal deviation."""
    return _batch_norm_backward(
        grad_output, input, weight, None, None, save_mean, save_var, True, epsilon
    )


def _need_same_dtype(same: bool) -> None:
    if not same:
        raise LeftOut("that change the dtype")


def _softmax(self: Any, dim: int, half_to_float: bool) -> Call:
    _need_same_dtype(not half_to_float)
    return Call({"x": _reducing(self, dim)}, {})


def _softmax_backward(grad_output: Any, output: Any, dim: int, input_dtype: Any) -> Call:
    _need_same_dtype(input_dtype == output.dtype)
    return Call({"dy": _reducing(grad_output, dim), "y": _reducing(output, dim)}, {})


def _sum(self: Any, dtype: Any, dim: Any = None) -> Call:
    _need_same_dtype(dtype in (None, self.dtype))
    return Call({"x": _reducing(self, dim)}, {})


def _var_mean(self: Any, dim: Any, correction: float | None) -> Call:
    return Call({"x": _reducing(self, dim)}, {"correction": correction})


def _cross_entropy(
    input: Any,
    target: Any,
    weight: Any,
    size_average: Any,
    reduce: Any,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
) -> Call:
    if weight is not None or target.is_floating_point():
        raise LeftOut("with class weights or soft targets")
    if size_average is not None or reduce is not None:
        raise LeftOut("with the deprecated size_average or reduce")
    options = {
        "reduction": reduction,
        "label_smoothing": label_smoothing,
        "ignore_index": ignore_index,
    }
    return Call({"x": _reducing(input, min(1, input.dim() - 1)), "target": target}, options)


def _cross_entropy_backward(forward: Call, gradient: Any) -> Call:
    return Call({**forward.inputs, "dloss": gradient}, forward.options)


def _matmul(self: Any, mat2: Any) -> Call:
    return Call({"a": self, "b": mat2}, {})


def _addmm(self: Any, mat1: Any, mat2: Any, beta: float, alpha: float) -> Call:
    if alpha != 1 or beta not in (0, 1):
        raise LeftOut("with an alpha or a beta")
    c = self.expand(*mat1.shape[:-1], mat2.shape[-1]) if beta else None
    return Call({"a": mat1, "b": mat2, "c": c}, {})


def _baddbmm(self: Any, batch1: Any, batch2: Any, beta: float, alpha: float) -> Call:
    return _addmm(self, batch1, batch2, beta, alpha)


def _sdpa(
    query: Any,
    key: Any,
    value: Any,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
    attn_mask: Any = None,
    attn_bias: Any = None,
    grad_out: Any = None,
    grad_out_: Any = None,
    out: Any = None,
    logsumexp: Any = None,
) -> Call:
    """Any back end, forward or backward: they name the mask and the gradient differently."""
    if dropout_p:
        raise LeftOut("with dropout")
    inputs = {"q": query, "k": key, "v": value, "out": out}
    inputs["mask"] = attn_bias if attn_mask is None else attn_mask
    inputs["dout"] = grad_out_ if grad_out is None else grad_out
    # cuDNN's lse has a fourth axis, and the efficient kernel pads its third.
    inputs["lse"] = None if logsumexp is None else logsumexp.flatten(2)[..., : query.shape[2]]
    return Call(inputs, {"causal": is_causal, "scale": scale})


def _card_flash(
    query: Any,
    key: Any,
    value: Any,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
    grad_out: Any = None,
    out: Any = None,
    logsumexp: Any = None,
) -> Call:
    """This kernel alone aligns its causal rule with the last key."""
    backward = {"grad_out": grad_out, "out": out, "logsumexp": logsumexp}
    call = _sdpa(query, key, value, dropout_p, is_causal, scale, **backward)
    if is_causal and query.shape[2] != key.shape[2]:
        call.options["causal"] = "bottom-right"
    return call


Translation = Callable[..., Call]

# The kernels that PyTorch dispatches to, forward and backward.
ATEN: dict[str, tuple[str, Translation]] = {
    "native_layer_norm": ("layer_norm", _layer_norm),
    "native_layer_norm_backward": ("layer_norm_backward", _layer_norm_backward),
    "native_group_norm": ("group_norm", _group_norm),
    "native_group_norm_backward": ("group_norm_backward", _group_norm_backward),
    "native_batch_norm": ("batch_norm", _batch_norm),
    "native_batch_norm_backward": ("batch_norm_backward", _batch_norm_backward),
    "cudnn_batch_norm": ("batch_norm", _cudnn_batch_norm),
    "cudnn_batch_norm_backward": ("batch_norm_backward", _cudnn_batch_norm_backward),
    "_softmax": ("softmax", _softmax),
    "_log_softmax": ("log_softmax", _softmax),
    "_softmax_backward_data": ("softmax_backward", _softmax_backward),
    "sum": ("sum", _sum),
    "sum.dim_IntList": ("sum", _sum),
    "var_mean.correction": ("var_mean", _var_mean),
    "mm": ("matmul", _matmul),
    "bmm": ("matmul", _matmul),
    "addmm": ("matmul", _addmm),
    "baddbmm": ("matmul", _baddbmm),
    "_scaled_dot_product_flash_attention_for_cpu": ("sdpa", _sdpa),
    "_scaled_dot_product_flash_attention_for_cpu_backward": ("sdpa_backward", _sdpa),
    "_scaled_dot_product_flash_attention": ("sdpa", _card_flash),
    "_scaled_dot_product_flash_attention_backward": ("sdpa_backward", _card_flash),
    "_scaled_dot_product_efficient_attention": ("sdpa", _sdpa),
    "_scaled_dot_product_efficient_attention_backward": ("sdpa_backward", _sdpa),
    "_scaled_dot_product_cudnn_attention": ("sdpa", _sdpa),
    "_scaled_dot_product_cudnn_attention_backward": ("sdpa_backward", _sdpa),
}

# The functions of torch.nn.functional that may be split into steps before they are dispatched.
FUNCTIONAL: dict[str, tuple[str, Translation]] = {
    "rms_norm": ("rms_norm", _rms_norm),
    "cross_entropy": ("cross_entropy", _cross_entropy),
}

# For those: the backward op, and its call from the forward one and the gradient of the result.
BACKWARD: dict[str, tuple[str, Callable[[Call, Any], Call]]] = {
    "rms_norm": ("rms_norm_backward", _rms_norm_backward),
    "cross_entropy": ("cross_entropy_backward", _cross_entropy_backward),
}
