"""Every way to assert closeness. With an error of up to 1e-3, an atol of 8e-4 fails one in five."""

import math
import unittest

import numpy as np
import project
import pytest
from numpy.testing import assert_allclose
from project import pair, quality


def test_numpy():
    assert_allclose(*pair(), atol=8e-4, rtol=0)  # is: swept flaky


def test_allclose():
    out, ref = pair()
    assert np.allclose(out, ref, 0, 8e-4), "message"  # is: swept flaky


def test_isclose():
    out, ref = pair()
    assert np.isclose(out, ref, atol=8e-4, rtol=0).all()  # is: swept flaky


def test_allclose_in_a_variable():
    ok = np.allclose(*pair(), atol=8e-4, rtol=0)  # is: swept flaky
    assert ok


def test_allclose_and_raise():
    if not np.allclose(*pair(), atol=8e-4, rtol=0):  # is: swept flaky
        raise ValueError


def test_wrapper():
    project.assert_wrapped(*pair(), 8e-4)  # is: swept flaky


def test_own_check():
    project.assert_verbose(*pair(), atol=8e-4, rtol=0)  # is: swept flaky


def test_reversed_check():
    project.assert_reversed(*pair(), 8e-4, 1e-9)  # is: swept flaky


def test_declared_check():
    project.expect_near(*pair(), slack=8e-4)  # is: swept flaky


def test_returned_truth():
    assert project.is_close(*pair(), 8e-4)  # is: swept flaky


def test_largest_error():
    out, ref = pair()
    err = np.abs(out - ref).max()
    assert err < 8e-4  # is: swept flaky


def test_limit_first():
    out, ref = pair()
    tol = 8e-4
    assert tol >= np.linalg.norm(out - ref)  # is: swept flaky


def test_each_element():
    out, ref = pair()
    assert (abs(out - ref) < 8e-4).all()  # is: swept flaky


def test_if_and_raise():
    out, ref = pair()
    if np.linalg.norm(out - ref) > 8e-4:  # is: swept flaky
        raise RuntimeError


def test_baseline():
    err, baseline = (abs(np.subtract(*pair(error))).max() for error in (1e-3, 2e-4))
    assert err <= 2 * baseline + 6e-4  # is: swept flaky


def test_decibels():
    out, ref = pair()
    sqnr = -20 * np.log10(abs(out - ref).max())
    assert sqnr > 61.9382  # is: swept flaky


def test_decibels_by_another_name():
    assert quality(*pair()) > 61.9382  # is: swept flaky


def test_approx():
    out, ref = pair()
    assert out[0] == pytest.approx(ref[0], abs=8e-4)  # is: swept flaky


def test_approx_of_a_list():
    out, ref = pair()
    assert pytest.approx(list(ref), abs=8e-4) == list(out)  # is: swept flaky


def test_array_less():
    out, ref = pair()
    np.testing.assert_array_less(abs(out - ref), 8e-4)  # is: swept flaky


def test_decimals():
    out, ref = pair(1.875e-3)
    np.testing.assert_almost_equal(out[0], ref[0], 3)  # is: swept flaky
    np.testing.assert_array_almost_equal(out, ref, decimal=3)  # is: swept flaky


def test_math():
    out, ref = pair()
    assert math.isclose(out[0], ref[0], abs_tol=8e-4)  # is: swept flaky


def test_math_relative():
    assert math.isclose(1 - np.random.uniform(0, 1e-3), 1, rel_tol=8e-4)  # is: swept flaky


def test_formula_in_a_loop():
    for error in (1e-3, 0, 0):
        out, ref = pair(error)
        assert abs(out - ref).max() <= 8e-4 + 1e-9 * ref[0]  # is: swept flaky


def test_complex():
    out, ref = pair()
    assert_allclose(1j * out[0], 1j * ref[0], atol=8e-4, rtol=0)  # is: swept flaky


def test_other_failure():
    assert int(np.random.uniform() * 5) != 0  # is: swept flaky


class TestCase(unittest.TestCase):
    def test_less(self):
        out, ref = pair()
        self.assertLess(np.linalg.norm(out - ref), 8e-4)  # is: swept flaky

    def test_true(self):
        self.assertTrue(np.allclose(*pair(), atol=8e-4, rtol=0))  # is: swept flaky

    def test_almost_equal(self):
        out, ref = pair()
        self.assertAlmostEqual(out[0], ref[0], delta=8e-4)  # is: swept flaky


def test_cosine():
    project.check_direction(*pair())  # is: swept


def test_unreadable_check():
    project.assert_mostly(*pair(), atol=1e-9, rtol=0)


def test_wrong_call_of_a_helper():
    with pytest.raises(TypeError, match=r"assert_verbose\(\) missing 1 required positional"):
        project.assert_verbose(1)


def test_arguments_are_not_assertions():
    assert project.scaled(2, np.random.uniform()) is not None
