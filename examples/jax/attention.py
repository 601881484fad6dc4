"""Attention in JAX, as a `numpy:` kernel: JAX takes numpy arrays, and its own convert back."""

import functools

import jax
from tolsweep.worker import compiling


def attend(q, k, v, causal):
    q, k, v = (t.swapaxes(1, 2) for t in (q, k, v))  # JAX has the heads after the length
    return jax.nn.dot_product_attention(q, k, v, is_causal=causal).swapaxes(1, 2)


@functools.cache
def compiled(causal, *layouts):
    with compiling():  # so that this counts toward neither the timeout nor the kernel's time
        return jax.jit(functools.partial(attend, causal=causal)).lower(*layouts).compile()


def forward(q, k, v, causal):
    if causal == "bottom-right":
        return NotImplemented
    return compiled(causal, *(jax.ShapeDtypeStruct(t.shape, t.dtype) for t in (q, k, v)))(q, k, v)
