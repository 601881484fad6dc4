"""JAX's own function for each op that it has, compiled by XLA, with jax.vjp for gradients."""

import functools

import jax
import jax.numpy as jnp

jit = functools.cache(jax.jit)


def _attend(q, k, v, scale):
    q, k, v = (side.swapaxes(1, 2) for side in (q, k, v))
    return jax.nn.dot_product_attention(q, k, v, scale=scale).swapaxes(1, 2)


def _attend_backward(dout, q, k, v, scale):
    return jax.vjp(functools.partial(_attend, scale=scale), q, k, v)[1](dout)


def _standardize(x, eps):
    return jax.nn.standardize(x, epsilon=eps)


def _var_mean(x, correction):
    return jnp.var(x, -1, ddof=correction), jnp.mean(x, -1)


def _sum(x):
    return jnp.sum(x, -1)


def sum(x):
    return jit(_sum)(x)


def var_mean(x, correction):
    return jit(_var_mean)(x, correction)


def layer_norm(x, weight, bias, eps):
    return jit(_standardize)(x, eps) * weight + bias


def softmax(x):
    return jit(jax.nn.softmax)(x)


def log_softmax(x):
    return jit(jax.nn.log_softmax)(x)


def matmul(a, b):
    return jit(jnp.matmul)(a, b)


def sdpa(q, k, v, scale):
    return jit(_attend)(q, k, v, scale)


def sdpa_backward(dout, q, k, v, scale):
    return jit(_attend_backward)(dout, q, k, v, scale)
