"""When things happen in a run: annealing, periodic events and the pace of updates."""

from collections.abc import Callable
from fractions import Fraction
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax import trees
from rljax.types import Metrics

T = TypeVar("T")

# The square of this fits an int32, which keeps the count of updates exact.
_FINEST_FRACTION = 40_000


def anneal(start: ArrayLike, end: ArrayLike, progress: Array, fraction: ArrayLike = 1.0) -> Array:
    """Goes linearly from `start` to `end` over the first `fraction` of a run, then stays."""
    elapsed = jnp.where(progress < fraction, progress / jnp.maximum(fraction, 1e-12), 1.0)
    return start * (1 - elapsed) + end * elapsed


def crossed(period: ArrayLike, steps: Array, stride: int) -> Array:
    """Whether the last `stride` of `steps` reached a multiple of `period`."""
    return steps % period < stride


def paced_updates(
    update: Callable[[T, Array], tuple[T, Metrics]],
    learner: T,
    key: Array,
    *,
    steps: Array,
    stride: int,
    learning_starts: Array | int,
    updates_per_step: float,
) -> tuple[T, Metrics]:
    """Calls `update(learner, key)` as often as the last `stride` of `steps` have earned.

    Every rollout that ends after `learning_starts` earns `stride * updates_per_step` updates,
    and fractions carry over. Returns the learner, and the summed metrics with `"updates"`.
    """
    earned = Fraction(stride * updates_per_step).limit_denominator(_FINEST_FRACTION)
    whole, part = divmod(earned.numerator, earned.denominator)
    rollouts = steps // stride - learning_starts // stride
    carried_over = rollouts % earned.denominator * part % earned.denominator < part

    update = jax.jit(update, inline=True)  # So that it is traced once.
    no_metrics = trees.zeros_like(jax.eval_shape(update, learner, key)[1])
    totals = no_metrics | {"updates": jnp.int32(0)}

    def repeat(carry: tuple[T, Metrics], keys: Array) -> tuple[T, Metrics]:
        learner, metrics = trees.scan_rows(update, carry[0], keys)
        sums = jax.tree.map(jnp.sum, metrics) | {"updates": len(keys)}
        return learner, jax.tree.map(jnp.add, carry[1], sums)

    # Counts are static and conditions use only the clock, so this stays differentiable, and
    # under vmap a skipped update is really skipped.
    carry, keys = (learner, totals), jax.random.split(key, whole + 1)
    if whole:
        carry = jax.lax.cond(rollouts > 0, repeat, lambda c, _: c, carry, keys[:-1])
    if part:
        carry = jax.lax.cond(
            (rollouts > 0) & carried_over, repeat, lambda c, _: c, carry, keys[-1:]
        )
    return carry
