"""When things happen in a run: annealing and periodic events."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.settings import NON_NEGATIVE, UNIT, setting
from rljax.types import Agent, Context

NO_DECAY = {"learning_rate_decay": 0.0}


class RateSettings(Agent):
    """A learning rate that falls linearly."""

    learning_rate: float = setting(
        1e-3, "The step size at the start.", NON_NEGATIVE, if_scheduled=NO_DECAY
    )
    learning_rate_decay: float = setting(
        1.0, "The share of the learning rate that is gone by the end, linearly.", UNIT
    )


def learning_rate(agent: RateSettings, context: Context) -> Array:
    """The learning rate at this point of the run."""
    return agent.learning_rate * (1 - agent.learning_rate_decay * context.progress)


def anneal(start: ArrayLike, end: ArrayLike, progress: Array, fraction: ArrayLike = 1.0) -> Array:
    """Goes linearly from `start` to `end` over the first `fraction` of a run, then stays."""
    elapsed = jnp.where(progress < fraction, progress / jnp.maximum(fraction, 1e-12), 1.0)
    return start * (1 - elapsed) + end * elapsed


def is_due(period: ArrayLike, agent: Agent, context: Context) -> Array:
    """Whether the count of steps reached a multiple of `period` in the rollout that just ended."""
    return context.steps % period < agent.rollout_size
