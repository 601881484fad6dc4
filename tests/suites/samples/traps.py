"""Tests that a careless reseeding would accuse, or would promise too much of."""

import contextlib
import functools
import os
import random
import unittest

import numpy as np
import pytest
from numpy.random import default_rng
from numpy.testing import assert_allclose
from project import pair

AT_IMPORT = default_rng(0).uniform(1, 2, 4)
SHARED = default_rng(1)
TOTAL = np.zeros(4)
SETTINGS = {"late": 0.0}


@functools.cache
def cached():
    return pair()


def test_data_from_import():
    assert_allclose(AT_IMPORT * 3 / 3, AT_IMPORT)  # is: constant


@pytest.mark.parametrize("x", [default_rng(2).uniform(1, 2, 4)])
def test_data_in_parameters(x):
    assert_allclose(np.sqrt(x) ** 2, x, atol=1e-3)  # is: constant


def test_data_from_a_cache():
    assert_allclose(*cached(), atol=0.01)  # is: constant


def test_shared_generator():
    ref = SHARED.uniform(1, 2)
    assert_allclose(ref + SHARED.uniform(0, 1e-3), ref, atol=8e-4, rtol=0)  # is: swept flaky


def test_state_that_outlives_a_trial():
    TOTAL[:] += np.random.uniform(1, 2, 4)
    assert_allclose(TOTAL.astype("f4"), TOTAL, rtol=0, atol=1e-6)  # is: leaking


def test_victim_of_a_later_test():
    np.random.seed(0)
    out, ref = pair()
    assert_allclose(out + SETTINGS["late"], ref, atol=0.01)  # is: leaking


def test_that_leaves_a_setting():
    SETTINGS["late"] = 1.0


@pytest.fixture(scope="session")
def session_data():
    return pair()


@pytest.fixture(scope="module")
def module_generator():
    return default_rng(3)


def test_first_user_of_fixtures(session_data, module_generator):
    module_generator.uniform()
    assert_allclose(*session_data, atol=0.01)  # is: swept


def test_second_user_of_fixtures(session_data, module_generator):
    out, ref = session_data
    assert_allclose(out, ref, atol=8e-4, rtol=0)  # is: swept flaky
    assert module_generator.uniform() < 0.8  # is: swept flaky


class TestInstance:
    def test_is_new(self):
        assert not hasattr(self, "used")
        self.used = True


@pytest.fixture(scope="module")
def setting():
    return {"error": 0}


def test_that_spoils_the_next(setting):
    setting["error"] = 1e-3


def test_victim_of_an_earlier_test(setting):
    np.random.seed(1)
    assert_allclose(*pair(setting["error"]), atol=8e-4, rtol=0)  # is: leaking


def test_golden_value():
    random.seed(0)
    assert_allclose(random.random(), 0.8444218515250481)  # is: seed-tied


def test_golden_value_with_a_loose_tolerance():
    random.seed(0)
    assert_allclose(random.random(), 0.8444218515250481, atol=0.15)  # is: seed-tied


def test_golden_integer():
    assert random.Random(0).randrange(1000) == 864  # is: seed-tied


def test_negative():
    out, ref = pair()
    with pytest.raises(AssertionError):
        assert_allclose(out + 1, ref)  # is: expected-failure
    assert not np.allclose(out + 1, ref)  # is: expected-failure
    with contextlib.suppress(AssertionError):
        assert_allclose(out, ref, atol=8e-4, rtol=0)  # is: expected-failure


def test_negative_in_a_call():
    out, ref = pair()
    raises = unittest.TestCase().assertRaises
    raises(AssertionError, assert_allclose, -out, ref)  # is: expected-failure


@pytest.mark.xfail(strict=True)
def test_expected_failure():
    assert_allclose(*pair(), atol=2e-4, rtol=0)  # is: expected-failure


def test_fails_as_written():
    random.seed(0)
    assert random.random() < 0.8  # is: swept flaky


def test_fails_always():
    out, ref = pair()
    assert_allclose(out + 1, ref)  # is: swept broken


def test_several_assertions():
    out, ref = pair()
    assert_allclose(out, ref, atol=5e-4, rtol=0)  # is: swept flaky
    assert_allclose(out, ref, atol=8e-4, rtol=0)  # is: swept flaky


def test_shapes_still_raise():
    out, ref = pair()
    assert_allclose(out[1:], ref)  # is: swept broken
    assert_allclose(out, ref, atol=1e-9)


def test_closeness_that_steers():
    out, ref = pair()
    if np.allclose(out, ref, atol=5e-4, rtol=0):
        assert_allclose(out, ref, atol=5e-4, rtol=0)  # is: swept


def test_loop():
    for atol in (9e-4, 9e-4, 0.01):
        assert_allclose(*pair(), atol=atol, rtol=0)  # is: swept flaky


def test_vacuous():
    out, ref = pair(1e-9, size=1e-3)
    assert_allclose(out, ref, atol=0.01)  # is: swept vacuous
    assert abs(out - ref).max() < 0.01  # is: swept vacuous
    assert_allclose(out, ref, rtol=1)  # is: swept vacuous


def test_swapped_arguments():
    out, ref = pair()
    assert_allclose(ref, out, rtol=1.5)  # is: swept
    assert_allclose(ref, out, rtol=2.5)  # is: swept vacuous


def test_expected_zero():
    out, ref = pair()
    assert_allclose(out - ref, 0, atol=0.01)  # is: swept
    assert_allclose(np.zeros(8), out - ref, atol=0.01)  # is: swept
    noise = [(ref / n * n - ref).sum() + 1e-16 * n * np.random.normal() for n in (3, 7)]
    assert_allclose(np.array([noise[0], 0]), np.array([0, noise[1]]), atol=1e-9)  # is: swept


def test_exact():
    ref = np.random.normal(size=4)
    assert_allclose(ref * 2 / 2, ref, atol=1e-3)  # is: swept


def test_heavy_tail():
    out, ref = pair(1e-6)
    out[1] += 0.5 * (np.random.uniform() < 0.1)
    assert_allclose(out, ref, atol=1e-3)  # is: swept flaky heavy_tail


def test_rare_nan():
    out, ref = pair(1e-6)
    out[1] = np.nan if np.random.uniform() < 0.1 else out[1]
    assert_allclose(out, ref, atol=1e-3)  # is: swept flaky heavy_tail


def test_not_deterministic():
    out, ref = pair(0)
    assert_allclose(out + os.urandom(1)[0] * 1e-12, ref, atol=1e-3)  # is: swept


def compare_on_noise(a, b, atol):
    error = np.linalg.norm(a * (1 + 1e-6 * np.random.uniform()) - b)
    assert error < atol  # is: swept


def test_helper_that_draws():
    x = np.random.uniform(1, 2, 4)
    compare_on_noise(x, x, atol=1e-3)
    assert_allclose(*pair(), atol=0.01)  # is: swept


@pytest.mark.filterwarnings("error")
def test_our_arithmetic_is_silent():
    x = np.array([np.inf, np.random.uniform()])
    assert (x <= x + 1).all()  # is: swept


def test_number_that_is_too_large_for_us():
    unittest.TestCase().assertAlmostEqual(10**400, 10**400)


def test_child_process():
    if (child := os.fork()) == 0:
        try:
            assert_allclose(1.0, 2.0)
        except AssertionError:
            os._exit(0)
        os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def test_skipped():
    pytest.skip()
