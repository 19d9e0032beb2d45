"""From observations to a network's inputs."""

import jax
import jax.numpy as jnp

from rljax.spaces import Discrete, Space


def encode(space: Space, obs: jax.Array, scale: bool = True) -> jax.Array:
    """Makes network inputs of observations with any batch axes.

    A discrete observation becomes one-hot. An array keeps its shape and, if `scale`, each
    bounded element is divided by its larger bound, so that it lies within [-1, 1].
    """
    if isinstance(space, Discrete):
        return jax.nn.one_hot(obs, space.n, dtype=jnp.float32)
    obs = obs.astype(jnp.float32)
    if not scale:
        return obs
    low, high = space.bounds
    size = jnp.maximum(jnp.abs(low), jnp.abs(high))
    return obs / jnp.where((size > 0) & space.is_bounded, size, 1.0)
