"""A convolution whose gradient is as fast inside a loop as outside one.

On a CPU, XLA gives its library only convolutions of `[B, H, W, C]` by `[H, W, C, F]` kernels.
A gradient has other layouts, which XLA transposes into that one only outside loops. Inside them it
falls back on plain loops that are 30 times slower. Here every gradient is such a convolution.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

type Pair = tuple[int, int]
type Padding = tuple[Pair, Pair]

_LAYOUT = "NHWC", "HWIO", "NHWC"
_UNPADDED = (0, 0), (0, 0)
_PIECE_BYTES = 4 * 10**6  # Of the images whose gradient is summed at once, to stay in the cache.


def convolve(
    x: Array, kernel: Array, strides: Pair, padding: Padding = _UNPADDED, bfloat16: bool = False
) -> Array:
    """Images `[B, H, W, C]` and a kernel `[h, w, C, F]` give `[B, H′, W′, F]`.

    Only a GPU multiplies in `bfloat16`, since a CPU's library for convolutions cannot.
    """

    def on_cpu(x: Array, kernel: Array) -> Array:
        edges = [(*pair, 0) for pair in ((0, 0), *padding, (0, 0))]  # A negative one crops.
        return _with_gradient(jax.lax.pad(x, jnp.zeros((), x.dtype), edges), kernel, strides)

    def elsewhere(x: Array, kernel: Array) -> Array:
        dtype = jnp.bfloat16 if bfloat16 else x.dtype
        return _plain(x.astype(dtype), kernel.astype(dtype), strides, padding).astype(x.dtype)

    return jax.lax.platform_dependent(x, kernel, cpu=on_cpu, default=elsewhere)


def for_flax(
    x: Array, kernel: Array, strides: Sequence[int], padding: Any, **options: Any
) -> Array:
    """`lax.conv_general_dilated` as `flax.linen.Conv` calls it, by `convolve` where that can be."""
    spacings = *options.get("lhs_dilation", ()), *options.get("rhs_dilation", ())
    if x.ndim != 4 or {*spacings, options.get("feature_group_count", 1)} != {1}:
        return jax.lax.conv_general_dilated(x, kernel, strides, padding, **options)
    if isinstance(padding, str):
        padding = jax.lax.padtype_to_pads(x.shape[1:3], kernel.shape[:2], strides, padding)
    return convolve(x, kernel, (strides[0], strides[1]), (tuple(padding[0]), tuple(padding[1])))


def _plain(
    x: Array, kernel: Array, strides: Pair, padding: Any = _UNPADDED, **options: Any
) -> Array:
    return jax.lax.conv_general_dilated(
        x, kernel, strides, padding, dimension_numbers=_LAYOUT, **options
    )


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _with_gradient(x: Array, kernel: Array, strides: Pair) -> Array:
    return _plain(x, kernel, strides)


_with_gradient.defvjp(
    lambda x, kernel, strides: (_plain(x, kernel, strides), (x, kernel)),
    lambda strides, saved, change: (
        _image_gradient(saved[0], saved[1], change, strides),
        _kernel_gradient(saved[0], saved[1], change, strides),
    ),
)


def _image_gradient(x: Array, kernel: Array, change: Array, strides: Pair) -> Array:
    """Pixels at one place within their stride share their weights, so each place is a filter."""
    (rows, columns), (height, width, channels, filters) = strides, kernel.shape
    kernel = jnp.pad(kernel, ((0, -height % rows), (0, -width % columns), (0, 0), (0, 0)))
    height, width = len(kernel) // rows, kernel.shape[1] // columns
    places = kernel.reshape(height, rows, width, columns, channels, filters)[::-1, :, ::-1]
    places = places.transpose(0, 2, 5, 1, 3, 4).reshape(height, width, filters, -1)
    y = _plain(change, _apart(places), (1, 1), ((height - 1,) * 2, (width - 1,) * 2))
    batch, height, width, _ = y.shape
    y = _apart(y).reshape(batch, height, width, rows, columns, channels).swapaxes(2, 3)
    y = y.reshape(batch, height * rows, width * columns, channels)
    missing = [(0, wanted - size, 0) for wanted, size in zip(x.shape, y.shape, strict=True)]
    return jax.lax.pad(y, jnp.zeros((), y.dtype), missing)


def _kernel_gradient(x: Array, kernel: Array, change: Array, strides: Pair) -> Array:
    """The images, with their batch as the channels, are convolved by the change."""

    def add_piece(total: Array, piece: tuple[Array, ...]) -> tuple[Array, None]:
        images = _apart(piece[0].transpose(3, 1, 2, 0))
        changes = _apart(piece[1].transpose(1, 2, 0, 3))
        y = _apart(_plain(images, changes, (1, 1), rhs_dilation=strides))
        return total + y[:, : len(kernel), : kernel.shape[1]].transpose(1, 2, 0, 3), None

    most = max(1, _PIECE_BYTES // x[0].nbytes)
    size = max(size for size in range(1, min(most, len(x)) + 1) if len(x) % size == 0)
    if size == len(x) or 4 * size < most:
        return add_piece(jnp.zeros_like(kernel), (x, change))[0]
    pieces = tuple(y.reshape(-1, size, *y.shape[1:]) for y in (x, change))
    return jax.lax.scan(add_piece, jnp.zeros_like(kernel), pieces)[0]


def _apart(x: Array) -> Array:
    """Keeps XLA from folding a transpose back into the convolution's layout."""
    return jax.lax.optimization_barrier(x)
