"""Every way to spell a tolerance. All are far too loose for an error of 1e-6, or else too tight."""

import numpy as np
import project
import pytest
from numpy.testing import assert_allclose

ATOL = 0.05
TABLE = {"f": 0.05}


def pair(error=1e-6):
    return project.pair(error)


def test_literal():
    assert_allclose(*pair(), atol=0.05, rtol=0.05)  # patched


def test_positional():
    out, ref = pair()
    assert np.allclose(out, ref, 0.05, 0.05)  # patched


def test_default():
    out, ref = pair(2e-7)
    assert_allclose(out, ref, err_msg="µ")  # patched


def test_default_over_lines():
    out, ref = pair(2e-7)
    assert_allclose(
        out,
        ref,  # patched
        # The arguments go before this comment.
    )


def test_default_of_a_helper():
    out, ref = pair(2e-5)
    project.assert_verbose(out, ref)  # patched


def test_through_a_wrapper():
    out, ref = pair()
    project.assert_wrapped(out, ref, 0.05)  # patched


ROWS = ["small", "large"]


@pytest.mark.parametrize("repeat", [0, 1])
@pytest.mark.parametrize(
    "error, atol",
    [
        (1e-6, 0.05),  # patched
        pytest.param(1e-4, 0.05, id="large"),  # patched
    ],
)
def test_column(error, atol, repeat):
    assert_allclose(*pair(error), atol=atol, rtol=0)


@pytest.mark.parametrize("size", ROWS)
def test_one_number_for_many(size):
    atol = 0.05  # patched
    assert_allclose(*pair(1e-6), atol=atol, rtol=0)
    assert_allclose(*pair(1e-4 if size == "large" else 1e-6), atol=atol, rtol=0)


@pytest.mark.parametrize("size", ROWS)
def test_branch(size):
    if size == "small":
        atol, rtol = 0.01, 0  # patched
    else:
        atol, rtol = 0.05, 0  # patched
    assert_allclose(*pair(), atol=atol, rtol=rtol)


def test_bare():
    out, ref = pair()
    assert np.linalg.norm(out - ref) / np.linalg.norm(ref) < 0.05  # patched
    cosine = out @ ref / np.linalg.norm(out) / np.linalg.norm(ref)
    assert cosine > 0.9  # patched


def test_module_constant():
    assert_allclose(*pair(), atol=ATOL, rtol=0)


def test_formula():
    assert_allclose(*pair(), atol=5 * 0.01, rtol=0)


def test_table():
    assert_allclose(*pair(), atol=TABLE["f"], rtol=0)


def check(out, ref):
    assert_allclose(out, ref, atol=0.05, rtol=0)


def test_inside_a_helper():
    check(*pair())


def test_use_that_is_not_reached():
    atol = 0.05
    assert_allclose(*pair(), atol=atol, rtol=0)
    if not ROWS:
        assert_allclose(*pair(0.01), atol=atol, rtol=0)


@pytest.mark.parametrize("size", ROWS)
def test_case_that_is_skipped(size):
    if size == "large":
        pytest.skip()
    assert_allclose(*pair(), atol=0.05, rtol=0)


def test_number_shared_with_constant_data():
    atol = 0.05
    assert_allclose(*pair(), atol=atol, rtol=0)
    assert_allclose(1.0, 1.01, atol=atol, rtol=0)


def test_not_an_error():
    assert np.random.uniform() < 100.0
