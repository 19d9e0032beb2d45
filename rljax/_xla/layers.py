"""A layer's arithmetic, in the forms that XLA runs fastest on a CPU.

A layer takes a matrix whose features run along `axis`, 0 or 1, and whose batch runs along the
other. Vector lanes run along the last axis, so a long batch goes there.
"""

import itertools

import jax
import jax.numpy as jnp
from jax import Array

from rljax._xla.arrays import written_out

_LONG_BATCH = 128
_WIDEST_TRANSPOSED = 2048
_LEAST_ROUNDED = 32  # A thinner product, as of inputs or of a head, gains nothing from bfloat16.


def affine(x: Array, kernel: Array, bias: Array, axis: int, bfloat16: bool = False) -> Array:
    """`x @ kernel + bias`, for features that run along `axis`."""
    if bfloat16 and min(kernel.shape) >= _LEAST_ROUNDED:
        product = _rounded_product(x, kernel) if axis else _rounded_product(kernel.T, x)
    elif axis and len(x) == 1:  # Under vmap, a row would make a batch of slow products of one row.
        product = written_out(x[0] @ kernel)[None]
    else:
        product = x @ kernel if axis else kernel.T @ x
    return product + jnp.expand_dims(bias, 1 - axis)


def _in_bfloat16(a: Array, b: Array) -> Array:
    return jnp.matmul(
        a.astype(jnp.bfloat16), b.astype(jnp.bfloat16), preferred_element_type=a.dtype
    )


# JAX's own gradient would multiply in float32, and round the result instead of the factors.
_rounded_product = jax.custom_vjp(_in_bfloat16)
_rounded_product.defvjp(
    lambda a, b: (_in_bfloat16(a, b), (a, b)),
    lambda saved, change: (_in_bfloat16(change, saved[1].T), _in_bfloat16(saved[0].T, change)),
)


def feature_axis(batch: int, widths: tuple[int, ...]) -> int:
    """The axis that features should run along, for layers of these sizes."""
    return int((batch <= max(widths) and batch < _LONG_BATCH) or max(widths) > _WIDEST_TRANSPOSED)


def convolve_small(
    x: Array, kernel: Array, bias: Array, size: int, stride: int, axis: int
) -> Array:
    """An unpadded convolution of `[C, H, W, B]` images or, at axis 1, `[B, H, W, C]`: a matrix.

    It is shifted slices and one product, which suits a kernel of few weights.
    """
    height, width = (side - size + 1 for side in x.shape[1:3])
    shifts = itertools.product(range(size), repeat=2)
    x = jax.lax.optimization_barrier(x)  # Or else each slice transposes the image anew.
    slices = [x[:, i : i + height : stride, j : j + width : stride] for i, j in shifts]
    patches = jnp.concatenate(slices, -axis)
    matrix = patches.reshape(-1, len(kernel)) if axis else patches.reshape(len(kernel), -1)
    return affine(matrix, kernel, bias, axis)
