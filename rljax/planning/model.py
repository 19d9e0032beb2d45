"""What a planner needs of a world."""

from typing import Protocol

import jax
import jax.numpy as jnp
from jax import Array

from rljax._xla.arrays import take
from rljax._xla.words import word_draw
from rljax.spaces import Space
from rljax.types import Metrics, PyTree, Step, Transition


class Model(Protocol):
    """A part of `Environment`, so every environment is a model of itself.

    A learned model's `terminated` may be a probability. Planners look past `truncated`, since a
    time limit is not a termination.

    A learned model whose state is its observation may also have `distribution(state, action)`,
    which gives the probabilities of K outcomes and their steps. A tree search then draws none.
    """

    @property
    def action_space(self) -> Space:
        """The set that actions belong to."""

    def step(self, key: Array, state: PyTree, action: Array) -> tuple[PyTree, Step]:
        """Draws what follows one action."""

    def action_mask(self, obs: Array) -> Array | None:
        """The discrete actions allowed at one observation, `[A]`; None when all are."""


def survival(step: Step) -> Array:
    """The chance that the episode goes on after a model's step."""
    return 1 - jnp.asarray(step.terminated, jnp.float32)


def draw_outcome(word: Array, probs: Array, outcomes: Step) -> Step:
    """One of the K outcomes that a model's `distribution` gives, picked by 32 random bits."""
    index = word_draw(word, probs) if len(probs) > 1 else 0
    return jax.tree.map(lambda x: take(x, index), outcomes)


def prediction_errors(
    state_error: Array, reward: Array, termination: Array, steps: Transition
) -> Metrics:
    """What a model logs: mean squared errors of its expected reward and its chance of an end."""
    return {
        "state_error": state_error.mean(),
        "reward_error": jnp.square(reward - steps.reward).mean(),
        "termination_error": jnp.square(termination - steps.terminated).mean(),
    }
