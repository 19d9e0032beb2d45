"""Flax networks. A torso turns observations into features, and a head turns those into outputs."""

import inspect
import itertools
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp

from rljax.spaces import Discrete, Space

ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "relu": nn.relu,
    "silu": nn.silu,
    "tanh": nn.tanh,
}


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
    return obs / jnp.where((size > 0) & space.is_bounded, size, 1.0)


class MLP(nn.Module):
    """Dense layers, each followed by the activation if there is one: `[B, ...]` to `[B, width]`.

    Weights and biases start uniform in ±1/√inputs, as in PyTorch. With Flax's zero biases every
    ReLU bends at the origin, and DQN is much less reliable.
    """

    widths: tuple[int, ...]
    activation: str | None = "relu"

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        """Flattens each input and passes it through the layers."""
        x = x.reshape(len(x), -1)
        sizes = x.shape[1], *self.widths
        # A CPU's vector lanes run along the last axis, so the longer one goes there.
        batch_last = len(x) > max(sizes)
        x = x.T if batch_last else x
        for layer, (inputs, width) in enumerate(itertools.pairwise(sizes)):
            kernel = self.param(f"kernel_{layer}", _uniform, (inputs, width), inputs**-0.5)
            bias = self.param(f"bias_{layer}", _uniform, (width,), inputs**-0.5)
            x = kernel.T @ x + bias[:, None] if batch_last else x @ kernel + bias
            x = ACTIVATIONS[self.activation](x) if self.activation else x
        return x.T if batch_last else x


def _uniform(key: jax.Array, shape: tuple[int, ...], bound: float) -> jax.Array:
    return jax.random.uniform(key, shape, jnp.float32, -bound, bound)


class QNetwork(nn.Module):
    """Any torso under a linear head with one value for each action: `[B, ...]` to `[B, A]`."""

    torso: nn.Module
    num_actions: int

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        """Passes `train` on to a torso that takes it, as dropout and batch norm need."""
        takes_train = "train" in inspect.signature(self.torso.__call__).parameters
        features = self.torso(x, train=train) if takes_train else self.torso(x)
        return MLP((self.num_actions,), activation=None, name="head")(features)
