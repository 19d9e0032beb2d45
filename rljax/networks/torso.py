"""Calling a torso, which may be any Flax module."""

import inspect

import flax.linen as nn
from jax import Array


def features(torso: nn.Module | None, x: Array, train: bool) -> Array:
    """`[B, ...]` to `[B, features]`. A torso that takes `train`, as for dropout, is given it."""
    if torso is not None:
        takes_train = "train" in inspect.signature(torso.__call__).parameters
        x = torso(x, train=train) if takes_train else torso(x)
    return x.reshape(len(x), -1)
