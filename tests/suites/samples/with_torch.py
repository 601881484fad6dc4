"""The assertions of PyTorch."""

import pytest
import torch
from torch.testing import assert_close
from torch.testing._internal.common_utils import TestCase
from torch.utils._python_dispatch import TorchDispatchMode


def pair(dtype=torch.float64):
    """One element is off by up to 1e-3, so an atol of 8e-4 fails one trial in five."""
    ref = 1 + torch.rand(8, dtype=torch.float64)
    out = ref.clone()
    out[0] += 1e-3 * torch.rand(())
    return out.to(dtype), ref.to(dtype)


def test_assert_close():
    torch.manual_seed(0)
    assert_close(*pair(), atol=8e-4, rtol=0)  # is: swept flaky


def test_numbers():
    out, ref = pair()
    assert_close(out[0].item(), ref[0].item(), atol=8e-4, rtol=0)  # is: swept flaky


def test_allclose():
    out, ref = pair()
    assert torch.allclose(out.requires_grad_(), ref, atol=8e-4, rtol=0)  # is: swept flaky


def test_method():
    out, ref = pair()
    assert out.allclose(ref, atol=8e-4, rtol=0)  # is: swept flaky


def test_each_element():
    out, ref = pair()
    assert torch.all((out - ref).abs() <= 8e-4 + 0 * ref)  # is: swept flaky


class TestOfPyTorch(TestCase):
    def test_equal(self):
        self.assertEqual(*pair(), atol=8e-4, rtol=0)  # is: swept flaky


class TestParts(TestCase):
    def test_subtests(self):
        with self.subTest("skipped"):
            self.skipTest("the others still count")
        with self.subTest("fails always"):
            self.assertEqual(1, 2)  # is: swept broken
        with self.subTest("fails too"):
            self.assertEqual(1, 3)  # is: swept broken


def test_tree_with_defaults():
    (a, b), (c, d) = pair(torch.bfloat16), pair(torch.float16)
    assert_close({"x": a, "y": [c]}, {"x": b, "y": [d]})  # is: swept


def test_narrow_dtype():
    """In bf16 the test's atol rounds up to the error, which a wide copy would call a failure."""
    ref = torch.randint(128, 250, (4,)).bfloat16()
    assert torch.allclose(ref + 1, ref, atol=0.999, rtol=0)  # is: swept


def test_dtypes_still_raise():
    out, ref = pair()
    with pytest.raises(AssertionError, match="dtype"):
        assert_close(out.float(), ref)


def test_indices():
    order = torch.randperm(8)
    assert_close(order, order.clone())  # is: swept


def test_nothing_to_compare():
    assert_close(torch.empty(0), torch.empty(0))


class Tagged(torch.Tensor):
    pass


def test_subclass():
    out, ref = pair()
    assert_close(out.as_subclass(Tagged), ref, atol=8e-4, rtol=0)  # is: swept flaky


def test_zeros_with_no_memory():
    assert_close(torch.rand(4) * 1e-9, torch._efficientzerotensor(4))  # is: swept


class Counting(TorchDispatchMode):
    calls = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.calls += 1
        return function(*args, **(kwargs or {}))


def test_a_mode_sees_only_the_test():
    out, ref = pair()
    with Counting() as mode:
        assert torch.allclose(out[::2], ref[::2], atol=0.01)  # is: swept
    assert mode.calls == 3


def compiled(x):
    assert x.shape[0] < 100.0
    return shifted(x, atol=1.0)


def shifted(x, atol):
    error = (x - x).abs().max()
    assert error.ndim < atol
    return x + 1


def test_compiled():
    x = torch.rand(4)
    assert_close(torch.compile(compiled, backend="eager", fullgraph=True)(x), x + 1)  # is: swept
