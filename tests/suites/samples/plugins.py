"""Tests that other plugins of pytest have a hand in."""

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies
from project import pair


@pytest.mark.flaky(reruns=20)
def test_with_reruns():
    np.testing.assert_allclose(*pair(), atol=5e-4, rtol=0)  # is: swept flaky


class TestProperty:
    @hypothesis.settings(max_examples=3, deadline=None)
    @hypothesis.given(strategies.floats(1, 2))
    def test_square_root(self, x):
        np.testing.assert_allclose(np.sqrt(x) ** 2, x)  # is: swept
