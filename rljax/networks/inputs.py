"""From observations to a network's inputs."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from rljax.spaces import Box, Space, as_floats


def encode(space: Space, obs: Array, scale: bool = True) -> Array:
    """Makes network inputs of observations with any batch axes.

    A discrete observation becomes one-hot. An array keeps its shape and, if `scale`, each
    bounded element is divided by its larger bound, so that it lies within [-1, 1].
    """
    obs = as_floats(space, obs)
    if not (scale and isinstance(space, Box)):
        return obs
    low, high = space.bounds
    size = jnp.maximum(jnp.abs(low), jnp.abs(high))
    return obs / jnp.where((size > 0) & space.is_bounded, size, 1.0)


class Branches(nn.Module):
    """A torso for a pytree of inputs: each image's features, beside those of all other leaves.

    Attributes:
        images: For each leaf, its convolutions, or None if it is not an image.
        others: The dense layers of the other leaves, so that an image does not drown them out.
    """

    images: tuple[nn.Module | None, ...]
    others: nn.Module

    def __call__(self, inputs: Any) -> Array:
        """From leaves `[B, ...]` to `[B, features]`."""
        pairs = list(zip(self.images, jax.tree.leaves(inputs), strict=True))
        features = [layers(x) for layers, x in pairs if layers is not None]
        if vectors := [x.reshape(len(x), -1) for layers, x in pairs if layers is None]:
            features.append(self.others(jnp.hstack(vectors)))
        return jnp.hstack(features)
