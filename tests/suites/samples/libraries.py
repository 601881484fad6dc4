"""The assertions of PyTorch and JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch.testing._internal.common_utils import TestCase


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


def test_jax():
    out, ref = (jnp.asarray(side.numpy() - 1) for side in pair())
    assert jnp.allclose(out, ref, atol=8e-4, rtol=0)  # is: swept flaky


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


@jax.jit
def traced(x):
    assert x.shape[0] < 100.0
    return x + jax.random.uniform(jax.random.key(0), x.shape)


def test_traced_seed():
    x = jnp.zeros(4)
    np.testing.assert_allclose(traced(x), traced(x))  # is: constant


def compiled(x):
    assert x.shape[0] < 100.0
    return x + 1


def test_compiled():
    x = torch.rand(4)
    assert_close(torch.compile(compiled, backend="eager", fullgraph=True)(x), x + 1)  # is: swept
