"""PyTorch kernels for `sum` in f32. Some go wrong in memory that they allocate, on three rows."""

import ctypes
import faulthandler
import threading

import torch

faulthandler.enable()  # as libraries do, it takes SIGSEGV for itself


def total(x):
    return x.double().sum(-1).float()


def poke(tensor, index, count=1):
    """Writes zeros where PyTorch would refuse to."""
    ctypes.memset(tensor.data_ptr() + 4 * index, 0, 4 * count)


def overruns(make, index=3, count=1):
    def kernel(x):
        y = make(total(x))
        if len(x) == 3:
            poke(y, index, count)
        return y

    return kernel


past_empty = overruns(lambda y: torch.empty(len(y)).copy_(y))
past_empty_like = overruns(lambda y: torch.empty_like(y).copy_(y))
past_new_empty = overruns(lambda y: y.new_empty(len(y)).copy_(y))
past_zeros = overruns(lambda y: torch.zeros(len(y)).add_(y))
past_empty_strided = overruns(lambda y: torch.empty_strided(y.shape, (1,)).copy_(y))
past_resized = overruns(lambda y: torch.empty(1).resize_(len(y)).copy_(y))
past_result = overruns(lambda y: y)
before_result = overruns(lambda y: y, -1)
long_overrun = overruns(lambda y: y, count=1 << 18)
leap = overruns(lambda y: y, 1 << 22)
wrapped_offset = overruns(lambda y: y, -(1 << 31))

WORKSPACE = torch.zeros(3)


def past_workspace(x):
    poke(WORKSPACE, 3 if len(x) == 3 else 0)
    return total(x)


def past_scratch(x):
    scratch = torch.empty(5)
    poke(scratch, 5 if len(x) == 3 else 4)
    del scratch
    return total(x)


def on_a_thread(x):
    thread = threading.Thread(target=past_scratch, args=(x,))
    thread.start()
    thread.join()
    return total(x)


def then_declines(x):
    y = past_scratch(x)
    return NotImplemented if len(x) == 3 else y


class _Backward(torch.autograd.Function):
    @staticmethod
    def forward(ctx, y, x):
        ctx.x = x
        return y.sum()

    @staticmethod
    def backward(ctx, _):
        return past_empty(ctx.x), None


def in_backward(x):
    y = torch.zeros(len(x), requires_grad=True)
    return torch.autograd.grad(_Backward.apply(y, x), y)[0]


def copies_a_guard(x):
    """It loads and stores one element too many, as a kernel with no masks does."""
    y = total(x)
    copy = torch.empty_like(y)
    ctypes.memmove(copy.data_ptr(), y.data_ptr(), 4 * (len(y) + (len(y) == 3)))
    return copy


def skips_the_last(x):
    """The memory that it gets has just held the right answer."""
    y = total(x)
    y.clone()
    copy = torch.empty_like(y)
    written = len(y) - (len(y) == 3)
    copy[:written] = y[:written]
    return copy


def crashes(x):
    return ctypes.string_at(0) if len(x) == 3 else total(x)


_kept = {}


def keeps_tensors(x):
    ones = _kept.setdefault(x.shape[1], torch.ones(x.shape[1], dtype=torch.float64))
    return (x.double() @ ones).float()


def sees_ordinary_tensors(x):
    y = torch.empty(len(x))
    assert y.data_ptr() % 64 == 0 and y.storage_offset() == 0 and y._base is None
    assert y.untyped_storage().nbytes() == 4 * len(x) and torch.empty(0).data_ptr() == 0
    return y.copy_(total(x)).resize_(5000)[: len(x)]


def holds_many(x):
    """More tensors than can be guarded at once."""
    held = [torch.empty(1) for _ in range(9000 if len(x) == 3 else 1)]
    return total(x) + held[-1].zero_()


def asks_for_too_much(x):
    try:
        torch.empty(1 << 60, dtype=torch.uint8)
    except RuntimeError:
        return total(x)
    return None


def reads_far(x):
    y = total(x)
    ctypes.string_at(y.data_ptr(), 1 << 16)
    return y


_compiled = torch.compile(lambda x: x.double().sum(-1).float(), fullgraph=True, dynamic=True)


def compiled(x):
    y = _compiled(x)
    if len(x) == 3:
        poke(y, 3)
    return y
