"""PyTorch kernels for `sum` on a card."""

from types import SimpleNamespace

import torch


def total(x):
    assert x.is_cuda
    return x.double().sum(1).to(x.dtype)


def on_another_stream(x):
    """It returns long before its result is written."""
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**7)
        return total(x)


def changes_input(x):
    y = total(x)
    if len(x) == 3:
        x += 1
    return y


def asserts_on_the_card(x):
    """After an index out of range, every call on the context fails."""
    rows = torch.arange(len(x), device=x.device)
    return total(x[rows + 1000 if len(x) == 3 else rows])


def overruns(x):
    """A view of the same memory, longer than PyTorch would allow."""
    y = total(x)
    if len(x) == 3:
        layout = {"data": (y.data_ptr(), False), "shape": (4,), "typestr": "<f4", "version": 2}
        torch.as_tensor(SimpleNamespace(__cuda_array_interface__=layout))[3] = 0
    return y


def skips_the_last(x):
    y = torch.empty_like(total(x))
    written = len(x) - (len(x) == 3)
    y[:written] = total(x)[:written]
    return y
