"""Means of segments of rows, whose shapes no dim tells. Some of the kernels are wrong."""

import torch


def make_inputs(segments, cols, dtype):
    if cols == 7:
        return NotImplemented
    lengths = torch.randint(1, 6, (segments,))
    ends = torch.cat([torch.zeros(1, dtype=torch.int64), lengths.cumsum(0)]).int()
    x = torch.randn(int(ends[-1]), cols, dtype=dtype, requires_grad=True)
    decay = -torch.rand(cols, 32, dtype=dtype).t()
    return {"x": x, "ends": ends, "decay": decay, "keep": torch.rand(cols) < 0.9, "scale": 0.5}


def reference(x, ends, decay, keep, scale):
    assert bool((decay <= 0).all())
    means = [x[ends[i] : ends[i + 1]].float().mean(0) for i in range(len(ends) - 1)]
    return torch.stack(means) * decay[0].float().exp() * keep * scale, ends.diff()


def kernel(x, ends, decay, keep, scale):
    assert keep.dtype == torch.bool and ends.dtype == torch.int32 and scale == 0.5
    lengths = ends.diff().long()
    owners = torch.arange(len(lengths)).repeat_interleave(lengths)
    sums = torch.zeros(len(lengths), x.shape[1]).index_add(0, owners, x.float())
    return (sums / lengths[:, None] * decay[0].float().exp() * keep * scale).to(x.dtype), lengths


def wants_made_strides(x, ends, decay, keep, scale):
    assert decay.stride(0) == 1 or decay.shape[1] == 1
    return kernel(x, ends, decay, keep, scale)


def ignores_strides(x, ends, decay, keep, scale):
    """It reads x as if it were dense, where that stays within its memory."""
    is_permuted = x.stride() == (1, x.shape[0])
    return kernel(
        x.as_strided(x.shape, (x.shape[1], 1)) if is_permuted else x, ends, decay, keep, scale
    )


def fixed_seed(segments, cols, dtype):
    torch.manual_seed(0)
    return make_inputs(segments, cols, dtype)


def unseeded(segments, cols, dtype):
    torch.seed()
    return make_inputs(segments, cols, dtype)


def noisy(x, ends, decay, keep, scale):
    return x + torch.rand_like(x)


def step(p, grad, lr):
    p.sub_(lr * grad)


def step_that_clears(p, grad, lr):
    step(p, grad, lr)
    grad.zero_()


def make_step(size):
    return torch.randn(size), torch.randn(size), 0.1


def make_stacked_step(size):
    return torch.randn(1, 2, 3, size), torch.randn(1, 2, 3, size), 0.1
