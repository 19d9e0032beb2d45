"""The sizes of the largest rewards so far, which say how large a return can be.

They are a collection among a network's Flax variables, so they are saved and copied with it. Each
is at least 1, so that rewards within ±1 change nothing.
"""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.types import PyTree, Transition

_NAME = "largest_rewards"


def start(variables: PyTree) -> PyTree:
    """The variables, with the sizes before any reward."""
    return {**variables, _NAME: {"overall": jnp.float32(1), "ongoing": jnp.float32(1)}}


def add(variables: PyTree, rollout: Transition) -> PyTree:
    """Counts in a `[time, env]` rollout, if the variables hold any sizes."""
    if _NAME not in variables:
        return variables
    size = jnp.abs(rollout.reward).astype(jnp.float32)
    seen = {"overall": size, "ongoing": jnp.where(rollout.terminated, 0, size)}
    sizes = {name: jnp.maximum(x, seen[name].max()) for name, x in variables[_NAME].items()}
    return {**variables, _NAME: sizes}


def largest_return(variables: PyTree, horizon: ArrayLike) -> ArrayLike:
    """A bound on a return whose discounts sum to `horizon`. A terminal reward is paid only once."""
    if variables is None or _NAME not in variables:
        return horizon
    sizes = variables[_NAME]
    return sizes["ongoing"] * horizon + (sizes["overall"] - sizes["ongoing"])


def unit(variables: PyTree) -> Array:
    """The size of the largest reward."""
    return variables[_NAME]["overall"] if _NAME in variables else jnp.float32(1)
