"""The shape check and the gradient switch that the losses share."""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def assert_shape_or_scalar(x: ArrayLike, shape: tuple[int, ...]) -> None:
    """As `chex.assert_shape`, but a scalar may stand for every element."""
    chex.assert_shape(x, shape if jnp.ndim(x) else ())


def held(x: Array, stop: bool | Array) -> Array:
    """Gives `x`, with no gradient if `stop` is true. `stop` may be traced, as under `jit`."""
    if isinstance(stop, Array):
        return jnp.where(stop, jax.lax.stop_gradient(x), x)
    return jax.lax.stop_gradient(x) if stop else x


def held_error(error: Array, estimate: Array, stop: bool | Array) -> Array:
    """Gives `error`, a target minus `estimate`, with no gradient through the target if `stop`."""
    # In this order, a small error is not rounded away beside a large estimate.
    return held(error, stop) + (held(estimate, stop) - estimate)
