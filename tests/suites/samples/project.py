"""A project's own helpers, in a module that pytest does not rewrite."""

import os

import numpy as np


def pair(error=1e-3, size=1.0):
    """One element is off by a uniform share of `error`, so every flake rate is known."""
    expected = size * np.random.uniform(1, 2, 8)
    actual = expected * float(os.environ.get("KERNEL_GAIN", 1))
    actual[0] += error * np.random.uniform()
    return actual, expected


def assert_wrapped(a, b, atol, rtol=0):
    np.testing.assert_allclose(a, b, atol=atol, rtol=rtol)


def assert_verbose(a, b, rtol=1e-5, atol=1e-8):
    wrong = int((abs(a - b) > atol + rtol * abs(b)).sum())
    if wrong:
        raise AssertionError(f"{wrong} elements differ")


def assert_reversed(expected, actual, atol, rtol):
    assert not (abs(actual - expected) - rtol * abs(expected) > atol).sum()


def assert_mostly(a, b, atol, rtol):
    """It forgives one element, so it is not what its signature suggests."""
    assert (abs(a - b) > atol + rtol * abs(b)).sum() <= 1


def expect_near(mine, theirs, slack):
    assert not np.count_nonzero(abs(mine - theirs) // slack)


def is_close(a, b, atol):
    return np.allclose(a, b, atol=atol, rtol=0)


def check_direction(a, b):
    cosine = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    assert cosine > 0.99


def quality(a, b):
    return -20 * np.log10(abs(a - b).max())


def scaled(x, factor):
    assert factor < 10.0
    if not np.isclose(x, round(x)):
        raise ValueError
    return x * factor
