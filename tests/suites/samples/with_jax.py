"""The assertions of JAX."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.test_util import check_grads


def test_allclose():
    ref = jax.random.uniform(jax.random.key(0), (8,))
    out = ref.at[0].add(1e-3 * jax.random.uniform(jax.random.key(1)))
    assert jnp.allclose(out, ref, atol=8e-4, rtol=0)  # is: swept flaky


def test_helper_of_a_library():
    x = jax.random.uniform(jax.random.key(0), (), minval=0.5)
    check_grads(jnp.exp, (x,), 1, modes=["fwd"], atol=0, rtol=0.1)  # is: swept


@jax.jit
def traced(x):
    assert x.shape[0] < 100.0
    return x + jax.random.uniform(jax.random.key(0), x.shape)


def test_traced_seed():
    x = jnp.zeros(4)
    np.testing.assert_allclose(traced(x), traced(x))  # is: constant
