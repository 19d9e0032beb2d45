"""The sizes of the largest rewards so far, which say how large a return can be.

They are a collection among a network's Flax variables, so they are saved and copied with it.
"""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.types import PyTree, Transition

_NAME = "largest_rewards"


def start(variables: PyTree, least: float = 0.0) -> PyTree:
    """The variables, with the sizes before any reward."""
    return {**variables, _NAME: {"overall": jnp.float32(least), "ongoing": jnp.float32(least)}}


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
    ongoing = variables[_NAME]["ongoing"]
    return ongoing * horizon + (unit(variables) - ongoing)


def unit(variables: PyTree) -> Array:
    """The size of the largest reward, or 1 if there has been none."""
    size = variables[_NAME]["overall"] if _NAME in variables else 1
    return jnp.float32(jnp.where(size > 0, size, 1))


def growth(before: PyTree, after: PyTree) -> Array:
    """How many times larger the unit has become. The first reward sets it, and is no growth."""
    was_set = _NAME in before and before[_NAME]["overall"] > 0
    return jnp.where(was_set, unit(after) / unit(before), 1)
