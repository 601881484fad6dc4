"""A reference with no trustworthy answer is refused by its line, and an estimate says so."""

import contextlib
import random

import numpy as np
import torch
import torch.nn.functional as F
from judging import normal, traced, verdicts
from tolsweep.traced import Untraceable


def place_of(function, offset=0):
    return f"checks_refusals.py:{function.__code__.co_firstlineno + offset}"


def is_refused(reference, cause, offset=0):
    try:
        traced(reference, normal(4, 4, grad=True))
    except Untraceable as error:
        assert f"{place_of(reference, offset)}: the reference {cause}" in str(error), str(error)
    else:
        raise AssertionError("it was traced")


def check_an_error():
    def reference(x):
        y = x.exp()
        return y @ y[:3]

    is_refused(reference, "raised RuntimeError", 2)
    is_refused(lambda x: {}["key"], "raised KeyError: 'key'")


def check_an_error_in_the_backward():
    def reference(x):
        y = x.exp()
        return y.mul_(2)

    is_refused(reference, "raised RuntimeError", 2)


def check_pytorchs_random_numbers():
    is_refused(lambda x: F.dropout(x, 0.1), "draws random numbers")
    is_refused(lambda x: x + torch.rand(4), "draws random numbers in aten.rand")
    is_refused(lambda x: F.scaled_dot_product_attention(x, x, x, dropout_p=0.1), "draws random")
    traced(lambda x: F.dropout(x, 0.0) + F.dropout(x, 0.5, training=False), normal(3))


def check_other_random_numbers():
    def reference(x):
        y = x * 2
        y = y + random.random()
        return y.exp()

    is_refused(reference, "draws from Python's or numpy's", 2)
    is_refused(lambda x: x + np.random.rand(), "draws from Python's or numpy's")


def check_escapes():
    is_refused(lambda x: torch.from_numpy(x.detach().numpy()), "turns a tensor into a numpy array")
    is_refused(lambda x: torch.tensor(np.exp(x.detach())), "turns a tensor into a numpy array")
    is_refused(lambda x: x.data_ptr(), "takes a tensor's address")


def check_a_refusal_cannot_be_caught():
    def reference(x):
        with contextlib.suppress(Exception):
            x = x + torch.randn(4)
        return x

    is_refused(reference, "draws random numbers", 2)


def check_uninitialised_memory():
    def reference(x):
        whole = torch.empty_like(x)
        out = torch.empty_like(x)
        whole[:] = x
        out[:3] = whole[:3]
        return out

    is_refused(reference, "returns values that depend on uninitialised memory", 2)
    is_refused(lambda x: x + torch.empty(4, dtype=torch.int64), "returns values that depend")
    is_refused(lambda x: x * (torch.empty(4) > 0), "returns values that depend")
    assert traced(lambda x: torch.empty(1).copy_(x), torch.tensor([torch.nan])).values[0].isnan()


def check_an_op_that_leaves_fp64():
    @torch.library.custom_op("checks::narrow", mutates_args=())
    def narrow(x: torch.Tensor) -> torch.Tensor:
        return x.float() * 2

    is_refused(lambda x: narrow(x.detach()), "calls checks.narrow, which does not work in fp64")


def check_an_op_with_no_rule_is_estimated():
    def reference(x):
        x.lgamma()
        return x.digamma() * 2

    x = torch.rand(500) + 2
    [estimate] = traced(reference, x).estimated
    assert estimate.startswith("aten.digamma at ") and estimate.endswith(place_of(reference, 2))
    assert "bug" not in verdicts(reference, reference, x)
    assert verdicts(lambda x: reference(x) * 1.01, reference, x) == {"bug"}


def check_a_computed_float_that_python_reads_is_estimated():
    def reference(x):
        return x / x.sum().item()

    x = normal(4096)
    x -= x.mean() - 1e-4
    assert traced(reference, x).estimated[0].endswith(place_of(reference, 1))
    assert "bug" not in verdicts(lambda x: x / x.flip(0).cumsum(0)[-1], reference, x)
    assert not traced(lambda x, rate: x * rate.item(), x, torch.tensor(0.1)).estimated
