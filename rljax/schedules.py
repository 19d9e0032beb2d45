"""When things happen in a run: annealing, periodic events and the pace of updates."""

import functools
from collections.abc import Callable
from fractions import Fraction

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax import trees
from rljax.types import Metrics

# The square of this fits an int32, which keeps the count of updates exact.
_FINEST_FRACTION = 40_000


def anneal(start: ArrayLike, end: ArrayLike, progress: Array, fraction: ArrayLike = 1.0) -> Array:
    """Goes linearly from `start` to `end` over the first `fraction` of a run, then stays."""
    elapsed = jnp.where(progress < fraction, progress / jnp.maximum(fraction, 1e-12), 1.0)
    return start * (1 - elapsed) + end * elapsed


def crossed(period: ArrayLike, steps: Array, stride: int) -> Array:
    """Whether the last `stride` of `steps` reached a multiple of `period`."""
    return steps % period < stride


def paced_updates[T](
    update: Callable[[T, Array, Array], tuple[T, Metrics]],
    learner: T,
    key: Array,
    *,
    steps: Array,
    stride: int,
    learning_starts: Array | int,
    updates_per_step: float,
) -> tuple[T, Metrics]:
    """Calls `update(learner, key, number)` as often as the last `stride` of `steps` have earned.

    Every rollout that ends after `learning_starts` earns `stride * updates_per_step` updates,
    and fractions carry over. `number` counts the run's updates from zero. Returns the learner,
    and the metrics' means with `"updates"`, as `Agent.update` gives them.
    """
    earned = Fraction(stride * updates_per_step).limit_denominator(_FINEST_FRACTION)
    whole, part = divmod(earned.numerator, earned.denominator)
    rollouts = steps // stride - learning_starts // stride
    cycles, within = jnp.divmod(rollouts - 1, earned.denominator)
    extras, remainder = jnp.divmod(within * part, earned.denominator)
    made = (rollouts - 1) * whole + cycles * part + extras
    rows = jax.random.split(key, whole + 1), made + jnp.arange(whole + 1)
    update = jax.jit(update, inline=True)  # So that it is traced once.

    def repeat(which: slice, learner: T) -> tuple[T, Metrics]:
        keys, numbers = (x[which] for x in rows)
        learner, metrics = trees.scan_rows(lambda x, row: update(x, *row), learner, (keys, numbers))
        return learner, jax.tree.map(jnp.sum, metrics) | {"updates": jnp.int32(len(keys))}

    # Counts are static and conditions use only the clock, so this stays differentiable, and
    # under vmap a skipped update is really skipped.
    rounds = [(rollouts > 0, slice(whole))] if whole else []
    if part:
        rounds.append(
            ((rollouts > 0) & (remainder + part >= earned.denominator), slice(whole, None))
        )
    totals = []
    for is_due, which in rounds:
        learner, metrics = trees.if_due(is_due, functools.partial(repeat, which), learner)
        totals.append(metrics)
    sums = jax.tree.map(lambda *sums: sum(sums), *totals)
    count = sums.pop("updates")
    divisor = jnp.maximum(count, 1) if whole and part else max(whole, 1)
    means = jax.tree.map(lambda x: jnp.float32(x) / divisor, sums)
    return learner, means | {"updates": count, "averaged": True}
