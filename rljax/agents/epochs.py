"""Learning from one rollout several times, in shuffled minibatches."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from rljax import trees
from rljax.errors import InputError
from rljax.settings import POSITIVE, setting
from rljax.types import Agent, Metrics

T = TypeVar("T")


class Epochs(Agent):
    """Makes passes over each rollout. A pass uses every item once."""

    num_epochs: int = setting(4, "Passes over each rollout.", POSITIVE, static=True)
    num_minibatches: int = setting(4, "Updates in each pass.", POSITIVE, static=True)

    def check_minibatches(self, size: int, name: str = "num_envs × rollout_length") -> None:
        """Refuses minibatches that cannot share `size` items equally."""
        if size % self.num_minibatches:
            raise InputError(
                f"num_minibatches ({self.num_minibatches}) must divide {name} ({size})"
            )

    def run_epochs(
        self,
        key: Array,
        learn: Callable[[T, Array, Array], tuple[T, Metrics]],
        learner: T,
        size: int,
    ) -> tuple[T, Metrics]:
        """Calls `learn(learner, key, indices)` for each minibatch of `size` items.

        Returns:
            The learner, and the summed metrics with `"updates"`.
        """
        shuffle_key, key = jax.random.split(key)
        shuffle = jax.vmap(lambda key: jax.random.permutation(key, size))
        count = self.num_epochs * self.num_minibatches
        minibatches = shuffle(jax.random.split(shuffle_key, self.num_epochs)).reshape(count, -1)
        learner, metrics = trees.scan_rows(
            lambda learner, row: learn(learner, *row),
            learner,
            (jax.random.split(key, count), minibatches),
        )
        return learner, jax.tree.map(jnp.sum, metrics) | {"updates": jnp.int32(count)}
