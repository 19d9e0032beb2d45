"""A layer's arithmetic, in the forms that XLA runs fastest on a CPU.

A layer takes a matrix whose features run along `axis`, 0 or 1, and whose batch runs along the
other. Vector lanes run along the last axis, so a long batch goes there.
"""

import functools
import itertools

import jax
import jax.numpy as jnp
from jax import Array

from rljax._xla.arrays import written_out

_LONG_BATCH = 128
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


def feature_axis(batch: int, widths: tuple[int, ...]) -> int:
    """The axis that features should run along, for layers of these sizes."""
    return int(batch <= max(widths) and batch < _LONG_BATCH)


def convolve(x: Array, kernel: Array, bias: Array, size: int, stride: int, axis: int) -> Array:
    """An unpadded convolution of `[C, H, W, B]` images or, at axis 1, `[B, H, W, C]`: a matrix."""
    cpu, other = (
        functools.partial(form, size=size, stride=stride, axis=axis)
        for form in (_as_product, _as_convolution)
    )
    return jax.lax.platform_dependent(x, kernel, bias, cpu=cpu, default=other)


def _as_product(x: Array, kernel: Array, bias: Array, size: int, stride: int, axis: int) -> Array:
    """Shifted slices and one matrix product. In a loop on a CPU, XLA's own trains slowly."""
    height, width = (side - size + 1 for side in x.shape[1:3])
    shifts = itertools.product(range(size), repeat=2)
    x = jax.lax.optimization_barrier(x)  # Or else each slice transposes the image anew.
    slices = [x[:, i : i + height : stride, j : j + width : stride] for i, j in shifts]
    patches = jnp.concatenate(slices, -axis)
    return affine(_as_matrix(patches, axis), kernel, bias, axis)


def _as_convolution(
    x: Array, kernel: Array, bias: Array, size: int, stride: int, axis: int
) -> Array:
    layout = "NHWC" if axis else "CHWN"
    kernel, numbers = kernel.reshape(size, size, -1, len(bias)), (layout, "HWIO", layout)
    y = jax.lax.conv_general_dilated(x, kernel, (stride,) * 2, "VALID", dimension_numbers=numbers)
    return _as_matrix(y, axis) + jnp.expand_dims(bias, 1 - axis)


def _as_matrix(x: Array, axis: int) -> Array:
    return x.reshape(-1, x.shape[-1]) if axis else x.reshape(len(x), -1)
