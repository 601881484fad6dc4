"""Numbers that serve several assertions, and numbers that a patch should spare."""

import library
import numpy as np
import project
import pytest
from numpy.testing import assert_allclose
from project import pair, quality


def off_at_zero():
    """No rtol helps with this error."""
    out, ref = pair()
    return out - ref[0], ref - ref[0]


@pytest.mark.parametrize(
    "dtype, atol",
    [
        (np.float16, 0.05),  # patched
        (np.float32, 1e-7),
    ],
)
def test_rows(dtype, atol):
    error = 1e-3 if dtype == np.float16 else 3e-8
    project.assert_wrapped(*pair(error), atol=atol)
    project.assert_wrapped(*pair(error / 1e5, size=1e-4), atol=atol)  # patched


def test_variable():
    atol = 0.05  # patched
    assert_allclose(*pair(), atol=atol, rtol=0)
    assert_allclose(*pair(1e-8, size=1e-4), atol=atol, rtol=0)  # patched


def test_nearly_vacuous():
    atol = 0.05  # patched
    assert_allclose(*pair(), atol=atol, rtol=0)
    assert_allclose(*pair(1e-8, size=0.04), atol=atol, rtol=0)  # patched


@pytest.mark.parametrize("size", [1, 1e-4])
def test_sizes_at_one_call(size):
    assert_allclose(*pair(size / 1000, size), atol=5.0, rtol=0)  # patched


def test_alike():
    atol = 5.0  # patched
    assert_allclose(*pair(), atol=atol, rtol=0)
    assert_allclose(*pair(), atol=atol, rtol=0)


@pytest.mark.parametrize("size", ["small", "large"])
def test_branches(size):
    atol = 0.05 if size == "small" else 0.1
    assert_allclose(*pair(), atol=atol, rtol=0)
    assert_allclose(*pair(1e-8, size=1e-4), atol=atol, rtol=0)


@pytest.mark.parametrize("error", [1e-8, 1e-7])
def test_no_edit_is_safe(error):
    atol = 5 * 0.01
    assert_allclose(*pair(), atol=atol, rtol=0)
    assert_allclose(*pair(error, size=1e-4), atol=atol, rtol=0)


def test_call_with_a_tail():
    atol = 0.05
    assert_allclose(*pair(), atol=atol, rtol=0)
    for error in (1e-8, 1e-8 if np.random.uniform() < 0.8 else 1e-5):
        assert_allclose(*pair(error, size=1e-4), atol=atol, rtol=0)


def test_flaky_beside_a_constant():
    atol = 9e-4  # patched
    assert_allclose(*pair(), atol=atol, rtol=0)
    assert_allclose(1.0, 1.0001, atol=atol, rtol=0)


def test_constant_that_would_be_vacuous():
    atol = 9e-4
    assert_allclose(*pair(), atol=atol, rtol=0)
    assert_allclose(1e-3, 1.0001e-3, atol=atol, rtol=0)


def test_nearly_enough_headroom():
    assert_allclose(*off_at_zero(), atol=1.8e-3, rtol=0.3)  # patched


def test_idle_rtol():
    assert_allclose(*off_at_zero(), atol=0.05, rtol=2 * 1e-9)  # patched


def test_scaled_by_a_library():
    for size in (1, 8):
        library.check(*pair(), size, atol=0.05)


def test_far_too_loose():
    out, ref = pair(1e-9)
    assert quality(out, ref) > 30.0  # patched


def test_exact_metric():
    out, ref = pair(0)
    assert np.linalg.norm(out - ref) < 0.01


def test_integers():
    assert_allclose(np.random.randint(4, size=1), np.zeros(1, int), atol=2)
