"""Angles."""

import jax.numpy as jnp
from jax import Array


def wrap(angle: Array) -> Array:
    """The same direction, within [-π, π]."""
    return angle - 2 * jnp.pi * jnp.round(angle / (2 * jnp.pi))
