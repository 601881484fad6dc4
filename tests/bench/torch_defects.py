#!/usr/bin/env python3
"""Each kind of `bug` that a sweep finds in PyTorch on a CPU, shown with PyTorch alone.

A row gives the answer by the faulty route and by another, on the same values. No bound or
reference of tolsweep's is involved.
"""

import torch
import torch.nn.functional as F

aten = torch.ops.aten


def bf16(values):
    return torch.as_tensor(values).to(torch.bfloat16)


def in_both(function, *tensors):
    """The result in bf16, and in f32 from the same values."""
    return function(*tensors), function(*(tensor.float() for tensor in tensors))


def gradient(y, x, dy):
    return torch.autograd.grad(y, x, dy)[0]


def batch_norm_rounds_its_statistics():
    return in_both(lambda x: F.batch_norm(x, None, None, training=True), bf16([[100], [100.5]]))


def saved_statistics_case(norm):
    def dx(x, dy):
        return gradient(norm(x.requires_grad_()), x, dy)

    return in_both(dx, bf16([[100, 100.5, 101.5]]), bf16([[1, 0, 0]]))


def batch_norm_saves_rounded_statistics():
    return saved_statistics_case(lambda x: F.batch_norm(x.T, None, None, training=True).T)


def layer_norm_saves_rounded_statistics():
    return saved_statistics_case(lambda x: F.layer_norm(x, [3]))


def group_norm_saves_rounded_statistics():
    return saved_statistics_case(lambda x: F.group_norm(x, 1))


def a_rounded_rstd_swamps_the_gradient_of_a_pair():
    def dx(x, dy):
        return gradient(F.group_norm(x.requires_grad_(), 1), x, dy)

    return in_both(dx, bf16([[0.5, 1.75]]), bf16([[1, 0]]))


def layer_norm_sums_dbias_in_bf16():
    def dbias(x, bias):
        y = F.layer_norm(x, [2], torch.ones_like(bias), bias.requires_grad_())
        return gradient(y, bias, torch.ones_like(y))

    return in_both(dbias, bf16([[1, -1]] * 1024), bf16([0, 0]))


def decomposed_layer_norm_divides_rstd_in_bf16():
    backward = torch._decomp.decomposition_table[aten.native_layer_norm_backward.default]

    def dx(mean, rstd):
        dy, x = torch.tensor([[1.0, 0, -1]]), torch.zeros(1, 3)
        return backward(dy, x, [3], mean, rstd, None, None, [True, False, False])[0]

    return in_both(dx, bf16([[0]]), bf16([[1]]))


def log_softmax_rounds_its_sum():
    return in_both(lambda x: torch.log_softmax(x, -1), bf16([0, -6]))


def cross_entropy_rounds_each_step():
    """Each row's loss is 5.4375, which bf16 holds. Their sum is rounded before it is divided."""

    def loss(log_p):
        return F.nll_loss(log_p, torch.zeros(len(log_p), dtype=torch.int64))

    return in_both(loss, bf16([[-5.4375]] * 3))


def flash_attention_sums_dv_in_bf16():
    def dv(q, v):
        out = F.scaled_dot_product_attention(q, v.detach(), v.requires_grad_(), enable_gqa=True)
        return gradient(out, v, torch.ones_like(out))

    return in_both(dv, bf16(torch.ones(1, 512, 1, 1)), bf16([[[[1]]]]))


def by_back_end(q, k, v, **options):
    tensors = [torch.tensor(t).reshape(1, 1, -1, 1) for t in (q, k, v)]
    flash = F.scaled_dot_product_attention(*tensors, **options)
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        return flash, F.scaled_dot_product_attention(*tensors, **options)


def flash_attention_scales_its_causal_mask():
    return by_back_end([1.0, 1], [1.0, 1], [1.0, 3], is_causal=True, scale=-1)


def flash_attention_drops_nan():
    return by_back_end([1.0], [torch.nan], [1.0])


def batch_norm_backward_ignores_the_weights_stride():
    def dx(weight):
        x = torch.tensor([[0.0, 0], [1, 1], [3, 3]], requires_grad=True)
        y = F.batch_norm(x, None, None, weight, training=True)
        return gradient(y, x, torch.tensor([[1.0, 1], [0, 0], [0, 0]]))[0]

    stepped = torch.tensor([1.0, 100, 2, 100])[::2]
    return dx(stepped), dx(stepped.contiguous())


def group_norm_takes_one_pass_with_channels_last():
    x = (10000 + torch.tensor([0.0, 1, 2, 3])).reshape(1, 2, 1, 2)
    return F.group_norm(x.to(memory_format=torch.channels_last), 1), F.group_norm(x, 1)


DEFECTS = [
    batch_norm_rounds_its_statistics,
    batch_norm_saves_rounded_statistics,
    layer_norm_saves_rounded_statistics,
    group_norm_saves_rounded_statistics,
    a_rounded_rstd_swamps_the_gradient_of_a_pair,
    layer_norm_sums_dbias_in_bf16,
    decomposed_layer_norm_divides_rstd_in_bf16,
    log_softmax_rounds_its_sum,
    cross_entropy_rounds_each_step,
    flash_attention_sums_dv_in_bf16,
    flash_attention_scales_its_causal_mask,
    flash_attention_drops_nan,
    batch_norm_backward_ignores_the_weights_stride,
    group_norm_takes_one_pass_with_channels_last,
]


def show(tensor):
    return ", ".join(f"{value:.7g}" for value in tensor.flatten().tolist())


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(f"PyTorch {torch.__version__}\n\n| Defect | Gives | By another route |\n|---|---|---|")
    for defect in DEFECTS:
        wrong, right = defect()
        print(f"| {defect.__name__.replace('_', ' ')} | {show(wrong)} | {show(right)} |")
