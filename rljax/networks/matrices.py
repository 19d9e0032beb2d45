"""A layer's arithmetic, in the forms that XLA runs fastest on a CPU.

A layer takes a matrix whose features run along `axis`, 0 or 1, and whose batch runs along the
other. Vector lanes run along the last axis, so a long batch goes there.
"""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from rljax.arrays import written_out

_THIN_INPUTS = 8  # With no more, calling the matrix library takes longer than the product.


def affine(x: Array, kernel: Array, bias: Array, axis: int) -> Array:
    """`x @ kernel + bias`, for features that run along `axis`."""
    if not axis and len(kernel) <= _THIN_INPUTS:
        # Saved weights are NumPy's, which `custom_jvp` refuses under `vmap` and `jit`.
        product = _thin_product(jnp.copy(kernel), x)
    else:
        product = x @ kernel if axis else kernel.T @ x
    return product + jnp.expand_dims(bias, 1 - axis)


@jax.custom_jvp
def _thin_product(kernel: Array, x: Array) -> Array:
    """`kernel.T @ x` for a few inputs, as a sum of outer products."""
    return written_out(functools.reduce(jnp.add, map(jnp.outer, kernel, x, strict=True)))


_thin_product.defjvps(
    lambda change, _, kernel, x: change.T @ x, lambda change, _, kernel, x: kernel.T @ change
)
