"""Making a network's inputs and outputs independent of the environment's units.

The statistics are entries of `params`: `"observations"`, and `"reward_size"`.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax import networks
from rljax.parts.normalizers import Moments, RewardSize
from rljax.settings import setting
from rljax.spaces import Box, Space, visible
from rljax.types import Agent, Environment, PyTree, Transition

_IMAGES_COUNTED = 16  # Of each rollout, at the least.


class InputSettings(Agent):
    """What is done to observations before a network reads them."""

    scale_observations: bool = setting(
        True,
        "Normalises observations or, failing that, divides each by its larger bound.",
        static=True,
    )
    normalize_observations: bool = setting(
        True, "Gives observations a running mean of 0 and deviation of 1.", static=True
    )
    normalize_images: bool = setting(
        True, "Also normalises images, whole numbers, and numbers of tiny spread.", static=True
    )


class ValueUnitSettings(Agent):
    """The unit in which a network gives values."""

    normalize_rewards: bool = setting(
        True, "Learns values in units of the rewards' running size.", static=True
    )


def observation_statistics(agent: InputSettings, env: Environment) -> dict[str, Any]:
    """The entry of `params` before any step: `Moments` or None, for each leaf of an observation."""

    def is_normalized(space: Space) -> bool:
        if not isinstance(space, Box) or space.dtype == jnp.bool:
            return False
        is_real = jnp.issubdtype(space.dtype, jnp.floating) and len(space.shape) < 3
        is_wanted = agent.scale_observations and agent.normalize_observations
        return is_wanted and (is_real or agent.normalize_images)

    leaves = jax.tree.leaves(env.observation_space)
    each = [Moments.empty(leaf.shape) if is_normalized(leaf) else None for leaf in leaves]
    return {"observations": _entry(each)} if any(each) and not env.normalizes_itself else {}


def reward_statistics(agent: ValueUnitSettings) -> dict[str, Any]:
    """The entry of `params` before any reward."""
    return {"reward_size": RewardSize.empty()} if agent.normalize_rewards else {}


def count_in(params: PyTree, rollout: Transition) -> dict[str, Any]:
    """The statistics that `params` holds, with a `[time, env]` rollout counted in."""

    def add(moments: Moments | None, obs: Array) -> Moments | None:
        if moments and moments.mean.ndim == 3:
            # Images are large and change little from step to step, so a few stand for all.
            obs = obs[:: -math.ceil(len(obs) / math.ceil(_IMAGES_COUNTED / obs.shape[1]))]
        return moments and moments.add(jnp.float32(obs))

    counted = {}
    if "observations" in params:
        leaves = jax.tree.leaves(visible(rollout.obs))
        counted["observations"] = _entry(list(map(add, _each(params), leaves, strict=True)))
    if "reward_size" in params:
        counted["reward_size"] = params["reward_size"].add(rollout.reward)
    return counted


def inputs(agent: InputSettings, env: Environment, params: PyTree, obs: PyTree) -> PyTree:
    """What a network takes for observations with any batch axes: a pytree like theirs."""

    def convert(space: Space, moments: Moments | None, x: Array) -> Array:
        if moments is None:
            return networks.encode(space, x, agent.scale_observations)
        normalize = moments.normalize_freely if agent.normalize_images else moments.normalize
        return normalize(x.astype(jnp.float32))

    leaves, structure = jax.tree.flatten(env.observation_space)
    each = _each(params) if "observations" in params else [None] * len(leaves)
    parts = jax.tree.leaves(visible(obs))
    return jax.tree.unflatten(structure, map(convert, leaves, each, parts, strict=True))


def value_unit(params: PyTree) -> ArrayLike:
    """What an output of 1 is worth, in the environment's own rewards."""
    return jnp.sqrt(params["reward_size"].mean_square) if "reward_size" in params else 1.0


def _entry(each: list[Moments | None]) -> Any:
    return each[0] if len(each) == 1 else each


def _each(params: PyTree) -> list[Moments | None]:
    entry = params["observations"]
    return entry if isinstance(entry, list) else [entry]
