"""A layer's arithmetic, in the forms that XLA runs fastest on a CPU.

Each function takes a matrix whose features run along `axis`, 0 or 1, and whose batch runs along the
other. Vector lanes run along the last axis, so a long batch goes there.
"""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from rljax.arrays import written_out

# For a layer this thin, calling the matrix library takes longer than the product.
_THIN_INPUTS, _THIN_OUTPUTS = 8, 4


def affine(x: Array, kernel: Array, bias: Array, axis: int) -> Array:
    """`x @ kernel + bias`, for features that run along `axis`."""
    if axis and len(x) == 1 and len(kernel) <= _THIN_INPUTS:
        return sum((x[:, i, None] * row for i, row in enumerate(kernel)), bias)
    if axis and len(x) == 1 and len(bias) <= _THIN_OUTPUTS:
        return (x[:, None] * kernel.T).sum(-1) + bias
    if not axis and len(kernel) <= _THIN_INPUTS:
        product = _thin_product(_canonical(kernel), x)
    else:
        product = x @ kernel if axis else kernel.T @ x
    return product + along(axis, bias, product)


def along(axis: int, vector: Array, like: Array) -> Array:
    """A vector, made to broadcast along `axis` of the matrix `like`."""
    return _as_rows(_canonical(vector), len(like)) if axis else vector[:, None]


def mean_feature(x: Array, axis: int) -> Array:
    """The mean along `axis`, made to broadcast against `x`."""
    return along(1 - axis, x.mean(1) if axis else _row_sum(x) / len(x), x)


def _canonical(weights: Array) -> Array:
    """Saved weights are NumPy's, which `custom_jvp` refuses under `vmap` and `jit`."""
    return jnp.copy(weights)


@jax.custom_jvp
def _thin_product(kernel: Array, x: Array) -> Array:
    """`kernel.T @ x` for a few inputs, as a sum of outer products."""
    return written_out(functools.reduce(jnp.add, map(jnp.outer, kernel, x, strict=True)))


_thin_product.defjvps(
    lambda change, _, kernel, x: change.T @ x, lambda change, _, kernel, x: kernel.T @ change
)


def _row_sum(x: Array) -> Array:
    """`x.sum(0)`, which XLA would work out one column at a time."""
    return jnp.matmul(jnp.ones(len(x), x.dtype), x, precision="highest")


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def _as_rows(vector: Array, count: int) -> Array:
    """`count` copies of a vector, whose gradient is a `_row_sum`."""
    return jnp.broadcast_to(vector, (count, len(vector)))


@_as_rows.defjvp
def _as_rows_jvp(count: int, vectors: tuple[Array], changes: tuple[Array]) -> tuple[Array, Array]:
    rows = _as_rows(*vectors, count)
    return rows, jax.linear_transpose(_row_sum, rows)(*changes)[0]
