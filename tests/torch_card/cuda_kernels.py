"""Stand-ins for the kernels that only a CUDA build has, or that take other dtypes there.

Each makes the demands that its CUDA source makes. Its results have the shapes, strides and dtypes
that PyTorch gives for fake CUDA tensors, and values that are worked out on the host in fp64.
"""

import math
from collections import Counter
from types import SimpleNamespace

import torch
from device import check_devices, named, run_on_host, to_card, to_host
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.nn.attention import SDPBackend
from torch.utils._pytree import tree_map, tree_map_only

aten = torch.ops.aten
HALVES = (torch.float16, torch.bfloat16)

KERNELS = {}
calls = Counter()  # by the op's name


def faked(op, *args, **kwargs):
    def fake(x):
        return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=x.device)

    with FakeTensorMode():
        args, kwargs = tree_map_only(torch.Tensor, fake, (args, kwargs))
        return op(*args, **kwargs)


def in_form(form, value):
    if not isinstance(form, torch.Tensor):
        return form
    result = torch.empty_strided(form.shape, form.stride(), dtype=form.dtype)
    return to_card(result if value is None else result.copy_(value.reshape(form.shape)))


def doubled(value):
    is_float = isinstance(value, torch.Tensor) and value.is_floating_point()
    return to_host(value).double().contiguous() if is_float else to_host(value)


def arguments_of(op, args, kwargs):
    defaults = {one.name: one.default_value for one in op._schema.arguments}
    return SimpleNamespace(**defaults | {one.name: value for one, value in named(op, args, kwargs)})


def stands_in_for(op, demand=lambda _: None):
    """Both functions get the arguments by name: `demand` as they are, the other in fp64."""

    def register(compute):
        def kernel(*args, **kwargs):
            calls[op.overloadpacket.__name__] += 1
            check_devices(op, args, kwargs)
            demand(arguments_of(op, args, kwargs))
            forms = faked(op, *args, **kwargs)
            values = compute(arguments_of(op, *tree_map(doubled, (args, kwargs))))
            if isinstance(forms, torch.Tensor):
                return in_form(forms, values)
            values = [*values, *[None] * len(forms)]
            return tuple(map(in_form, forms, values))

        KERNELS[op] = kernel
        return compute

    return register


def need_dtype(dtype, *tensors):
    for tensor in tensors:
        if tensor is not None and tensor.dtype != dtype:
            raise RuntimeError(f"expected scalar type {dtype} but found {tensor.dtype}")


def accumulator(x):
    return torch.promote_types(x.dtype, torch.float32)


def as_on_host(op, demand, host_op=None):
    stands_in_for(op, demand)(lambda a: (host_op or op)(*vars(a).values()))


def demand_of_layer_norm_backward(a):
    need_dtype(a.input.dtype, a.grad_out, a.weight)
    need_dtype(accumulator(a.input), a.rstd, getattr(a, "mean", None))


def demand_of_group_norm_backward(a):
    need_dtype(a.input.dtype, a.grad_out, a.weight, a.mean, a.rstd)


def demand_of_batch_norm_backward(a):
    need_dtype(accumulator(a.input), a.save_mean, a.save_invstd)
    if a.weight is None and any(a.output_mask[1:]):
        raise RuntimeError("empty_like of an undefined tensor")


def demand_one_dtype(a):
    need_dtype(a.input.dtype, a.weight, getattr(a, "bias", None))


RMS_BACKWARD = aten._fused_rms_norm_backward.default
as_on_host(aten.native_layer_norm.default, demand_one_dtype)
as_on_host(aten.native_group_norm.default, demand_one_dtype)
as_on_host(aten._fused_rms_norm.default, demand_one_dtype)
as_on_host(aten.native_batch_norm.default, lambda _: None)
as_on_host(aten.native_layer_norm_backward.default, demand_of_layer_norm_backward)
as_on_host(aten.native_group_norm_backward.default, demand_of_group_norm_backward)
as_on_host(aten.native_batch_norm_backward.default, demand_of_batch_norm_backward)
as_on_host(
    RMS_BACKWARD, demand_of_layer_norm_backward, torch._decomp.decomposition_table[RMS_BACKWARD]
)


def demand_of_cudnn_batch_norm(a):
    x, *others = [value for value in vars(a).values() if isinstance(value, torch.Tensor)]
    assert x.dtype != torch.bfloat16
    assert x.is_contiguous(memory_format=torch._prims_common.suggest_memory_format(x))
    by_channel = [one for one in others if one.dim() == 1 and one.is_floating_point()]
    need_dtype(accumulator(x), *by_channel)
    assert all(one.is_contiguous() for one in by_channel)


@stands_in_for(aten.cudnn_batch_norm.default, demand_of_cudnn_batch_norm)
def cudnn_batch_norm(a):
    return aten.native_batch_norm(*vars(a).values())


@stands_in_for(aten.cudnn_batch_norm_backward.default, demand_of_cudnn_batch_norm)
def cudnn_batch_norm_backward(a):
    saved = (a.save_mean, a.save_var, True, a.epsilon, [True] * 3)
    return aten.native_batch_norm_backward(a.grad_output, a.input, a.weight, None, None, *saved)


def demand_of_scaled_mm(a):
    """The fake tensors check the layouts, the sizes and the scales."""
    if a.self.dtype == a.mat2.dtype == torch.float8_e5m2:
        raise ValueError("Multiplication of two Float8_e5m2 matrices is not supported")


@stands_in_for(aten._scaled_mm.default, demand_of_scaled_mm)
def scaled_mm(a):
    return a.self @ a.mat2 * a.scale_a * a.scale_b


def softmax_kernel(op):
    def kernel(x, dim, half_to_float):
        if half_to_float and x.dtype != torch.float16:
            raise RuntimeError("conversion is supported for Half type only")
        return run_on_host(op, x.float() if half_to_float else x, dim, False)

    return kernel


def softmax_backward_kernel(op):
    return lambda dy, y, dim, dtype: run_on_host(op, dy, y, dim, dy.dtype).to(dtype)


for op in (aten._softmax_backward_data.default, aten._log_softmax_backward_data.default):
    KERNELS[op] = softmax_backward_kernel(op)
KERNELS |= {op: softmax_kernel(op) for op in (aten._softmax.default, aten._log_softmax.default)}


def choose_back_end(q, k, v, mask=None, dropout=0.0, causal=False, *, scale=None, enable_gqa=False):
    """Like the real choice, it does not look at the mask's dtype."""
    flags, is_half = torch.backends.cuda, q.dtype in HALVES
    is_aligned = q.shape[3] % 8 == v.shape[3] % 8 == 0
    is_plain = mask is None and (not causal or q.shape[2] == k.shape[2])
    takes = {
        SDPBackend.CUDNN_ATTENTION: flags.cudnn_sdp_enabled() and is_half and is_aligned,
        SDPBackend.FLASH_ATTENTION: flags.flash_sdp_enabled() and is_half and is_plain,
        SDPBackend.EFFICIENT_ATTENTION: flags.mem_efficient_sdp_enabled() and not enable_gqa,
        SDPBackend.MATH: flags.math_sdp_enabled(),
    }
    return next((one for one in takes if takes[one]), SDPBackend.ERROR).value


KERNELS[aten._fused_sdp_choice.default] = choose_back_end


def by_query_head(a, tensor):
    return tensor.repeat_interleave(a.query.shape[1] // tensor.shape[1], 1)


def scores_of(a):
    scores = a.query @ by_query_head(a, a.key).mT * a.scale
    if getattr(a, "attn_bias", None) is not None:
        scores = scores + a.attn_bias
    if a.is_causal:
        scores = scores.masked_fill(torch.ones_like(scores).triu(1).bool(), -math.inf)
    return scores


def attention(a, lse_multiple=1):
    scores = scores_of(a)
    lse = scores.logsumexp(-1).nan_to_num(neginf=0)
    out = (scores - lse[..., None]).exp() @ by_query_head(a, a.value)
    return out, torch.nn.functional.pad(lse, (0, -lse.shape[2] % lse_multiple), value=math.inf)


def attention_backward(a):
    """From the saved out and lse, as the real kernels work."""
    dout = a.grad_out_ if hasattr(a, "grad_out_") else a.grad_out
    p = (scores_of(a) - a.logsumexp.flatten(2)[..., : dout.shape[2], None]).exp()
    ds = p * (dout @ by_query_head(a, a.value).mT - (dout * a.out).sum(-1, True)) * a.scale
    dk, dv = (x.unflatten(1, (a.key.shape[1], -1)).sum(2) for x in (ds.mT @ a.query, p.mT @ dout))
    return ds @ by_query_head(a, a.key), dk, dv


def demand_of_flash(a):
    assert a.query.shape[3] % 8 == 0 and a.query.shape[3] == a.value.shape[3]
    assert not hasattr(a, "logsumexp") or a.logsumexp.is_contiguous()


def demand_of_efficient(a):
    if a.attn_bias is not None:
        if a.attn_bias.dtype != a.query.dtype:
            raise RuntimeError("invalid dtype for bias - should match query's dtype")
        assert a.attn_bias.shape == (*a.query.shape[:3], a.key.shape[2])
        assert a.attn_bias.stride(3) == 1 and not any(one % 8 for one in a.attn_bias.stride()[:3])


def demand_of_efficient_backward(a):
    demand_of_efficient(a)
    assert a.out.transpose(1, 2).is_contiguous()
    assert a.logsumexp.shape[2] % 32 == 0 and a.logsumexp.is_contiguous()
    assert (to_host(a.logsumexp)[..., a.query.shape[2] :] == math.inf).all()


def demand_of_cudnn_backward(a):
    assert a.logsumexp.shape == (*a.query.shape[:3], 1) and a.logsumexp.is_contiguous()
    assert (a.cum_seq_q, a.max_q, a.max_k) == (None, a.query.shape[2], a.key.shape[2])


def attention_op(name):
    return getattr(aten, f"_scaled_dot_product_{name}").default


stands_in_for(attention_op("flash_attention"), demand_of_flash)(attention)
stands_in_for(attention_op("efficient_attention"), demand_of_efficient)(lambda a: attention(a, 32))
stands_in_for(attention_op("cudnn_attention"))(attention)
for name, demand in [
    ("flash", demand_of_flash),
    ("efficient", demand_of_efficient_backward),
    ("cudnn", demand_of_cudnn_backward),
]:
    stands_in_for(attention_op(f"{name}_attention_backward"), demand)(attention_backward)
