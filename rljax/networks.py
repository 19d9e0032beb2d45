"""Flax networks. A torso turns observations into features, and a head turns those into outputs."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from rljax.spaces import Discrete, Space

ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "relu": nn.relu,
    "silu": nn.silu,
    "tanh": nn.tanh,
}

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


def dense(x: jax.Array, width: int, name: str | None = None) -> jax.Array:
    """A linear layer whose weights and biases start uniform in ±1/√inputs, as in PyTorch.

    With Flax's zero biases every ReLU bends at the origin, and DQN is much less reliable.
    """
    bound = x.shape[-1] ** -0.5

    def uniform(key: jax.Array, shape: Sequence[int], dtype: Any = jnp.float32) -> jax.Array:
        return jax.random.uniform(key, shape, dtype, -bound, bound)

    return nn.Dense(width, kernel_init=uniform, bias_init=uniform, name=name)(x)


class MLP(nn.Module):
    """A torso of dense layers: `[B, ...]` to `[B, hidden[-1]]`."""

    hidden: tuple[int, ...]
    activation: str = "relu"

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        """Flattens each input and passes it through the layers."""
        x = x.reshape(len(x), -1)
        for width in self.hidden:
            x = ACTIVATIONS[self.activation](dense(x, width))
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
        return dense(features.reshape(len(x), -1), self.num_actions, "head")
