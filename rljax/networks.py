"""Flax networks. A torso turns observations into features, and a head turns those into outputs."""

import inspect
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp

from rljax.spaces import Discrete, Space

# Bounds this wide are stand-ins for "unbounded", and say nothing of a value's usual size.
_WIDEST_REAL_BOUND = 1e4


def encode(space: Space, obs: jax.Array, scale: bool = True) -> jax.Array:
    """Makes network inputs of observations with any batch axes.

    A discrete observation becomes one-hot. An array keeps its shape and, if `scale`, each
    bounded element is divided by its larger bound, so that it lies within [-1, 1].
    """
    if isinstance(space, Discrete):
        return jax.nn.one_hot(obs, space.n)
    obs = obs.astype(jnp.float32)
    if not scale:
        return obs
    low, high = space.bounds
    size = jnp.maximum(jnp.abs(low), jnp.abs(high))
    return obs / jnp.where((size > 0) & (size < _WIDEST_REAL_BOUND), size, 1.0)


class MLP(nn.Module):
    """A torso of dense layers: `[B, ...]` to `[B, hidden[-1]]`."""

    hidden: tuple[int, ...]
    activation: Callable[[jax.Array], jax.Array] = nn.relu

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        """Flattens each input and passes it through the layers."""
        x = x.reshape(len(x), -1)
        for width in self.hidden:
            x = self.activation(nn.Dense(width)(x))
        return x


class QNetwork(nn.Module):
    """Any torso under a linear head with one value for each action: `[B, ...]` to `[B, A]`."""

    torso: nn.Module
    num_actions: int

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        """Passes `train` on to a torso that takes it, as dropout and batch norm need."""
        takes_train = "train" in inspect.signature(self.torso.__call__).parameters
        features = self.torso(x, train=train) if takes_train else self.torso(x)
        return nn.Dense(self.num_actions, name="head")(features.reshape(len(x), -1))
