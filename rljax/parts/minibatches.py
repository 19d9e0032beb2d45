"""Learning from one rollout several times, in shuffled minibatches."""

import jax
import jax.numpy as jnp
from jax import Array

from rljax._xla.words import permutation
from rljax.errors import InputError
from rljax.settings import POSITIVE, setting
from rljax.types import Agent, Metrics


class EpochSettings(Agent):
    """The passes over each rollout. A pass uses every item once."""

    num_epochs: int = setting(4, "Passes over each rollout.", POSITIVE, static=True)
    num_minibatches: int = setting(4, "Updates in each pass.", POSITIVE, static=True)


def require_equal(agent: EpochSettings, size: int, name: str = "num_envs × rollout_length") -> None:
    """Refuses minibatches that cannot share `size` items equally."""
    if size % agent.num_minibatches:
        raise InputError(f"num_minibatches ({agent.num_minibatches}) must divide {name} ({size})")


def shuffled(agent: EpochSettings, key: Array, size: int) -> tuple[Array, Array]:
    """A key and the indices of a minibatch for every update of every pass: `[U]` and `[U, B]`."""
    shuffle_key, key = jax.random.split(key)
    count = agent.num_epochs * agent.num_minibatches
    epoch_keys = jax.random.split(shuffle_key, agent.num_epochs)
    indices = jax.lax.map(lambda key: permutation(key, size), epoch_keys)
    return jax.random.split(key, count), indices.reshape(count, -1)


def averaged(metrics: Metrics, updates: int) -> Metrics:
    """The means of the metrics that a scan has stacked, as `Agent.update` gives them."""
    return jax.tree.map(jnp.mean, metrics) | {"updates": jnp.int32(updates), "averaged": True}
