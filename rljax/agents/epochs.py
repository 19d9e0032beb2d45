"""Learning from one rollout several times, in shuffled minibatches."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from rljax import keys, trees
from rljax.arrays import put, take
from rljax.errors import InputError
from rljax.settings import POSITIVE, setting
from rljax.types import Agent, Metrics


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

    def run_epochs[T](
        self,
        key: Array,
        learn: Callable[[T, Array, Array], tuple[T, Metrics]],
        learner: T,
        size: int,
    ) -> tuple[T, Metrics]:
        """Calls `learn(learner, key, indices)` for each minibatch of `size` items.

        Returns:
            The learner, and the metrics' means with `"updates"`, as `Agent.update` gives them.
        """
        shuffle_key, key = jax.random.split(key)
        count = self.num_epochs * self.num_minibatches
        epoch_keys = jax.random.split(shuffle_key, self.num_epochs)
        minibatches = jax.lax.map(lambda key: permutation(key, size), epoch_keys).reshape(count, -1)
        learner, metrics = trees.scan_rows(
            lambda learner, row: learn(learner, *row),
            learner,
            (jax.random.split(key, count), minibatches),
        )
        means = jax.tree.map(jnp.mean, metrics)
        return learner, means | {"updates": jnp.int32(count), "averaged": True}


def permutation(key: Array, size: int) -> Array:
    """The numbers below `size`, shuffled. JAX sorts for this, which is slow on a CPU."""

    def fisher_yates() -> Array:
        places = keys.below(key, jnp.arange(1, size + 1), (size,))

        def insert(item: Array, order: Array) -> Array:
            place = take(places, item)
            return put(put(order, take(order, place), item), item, place)

        return jax.lax.fori_loop(0, size, insert, jnp.zeros(size, jnp.int32))

    return jax.lax.platform_dependent(
        cpu=fisher_yates, default=lambda: jax.random.permutation(key, size).astype(jnp.int32)
    )
