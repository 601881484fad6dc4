"""Tests that a decorator makes, which does not say what it wraps."""

import unittest

from numpy.testing import assert_allclose
from project import pair


def with_error(error, function):
    def generated(self):
        function(self, error)

    return generated


def expanded(owner):
    for name, function in list(vars(owner).items()):
        if name.startswith("test"):
            delattr(owner, name)
            for index, error in enumerate([1e-4, 1e-3]):
                setattr(owner, f"{name}_{index}", with_error(error, function))
    return owner


@expanded
class TestGenerated(unittest.TestCase):
    def test_tight(self, error):
        assert_allclose(*pair(error), atol=8e-4, rtol=0)  # is: swept flaky

    def test_loose(self, error):
        assert_allclose(*pair(error), atol=0.1, rtol=0)  # is: swept
