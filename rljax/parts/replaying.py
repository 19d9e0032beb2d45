"""Learning from replay at a steady pace."""

import functools
from collections.abc import Callable
from fractions import Fraction

import jax
import jax.numpy as jnp
from jax import Array

from rljax import trees
from rljax.replay import Replay
from rljax.settings import CAPACITY, NON_NEGATIVE, POSITIVE, Range, setting
from rljax.types import Agent, Context, Environment, Metrics

N_STEPS = Range(lambda x: 1 <= x <= 100, "from 1 to 100")
_PACE = Range(lambda x: 1e-4 <= x <= 1e3, "in [0.0001, 1000]")
# The square of this fits an int32, which keeps the count of updates exact.
_FINEST_FRACTION = 40_000


class ReplaySettings(Agent):
    """How much experience is stored, and how often it is learned from."""

    buffer_size: int = setting(100_000, "Transitions that replay holds.", CAPACITY, static=True)
    batch_size: int = setting(64, "Replayed transitions in each update.", POSITIVE, static=True)
    learning_starts: int = setting(1000, "Steps before the first replay.", NON_NEGATIVE)
    updates_per_step: float = setting(
        0.1, "Updates from replay for each environment step.", _PACE, static=True
    )

    def check(self, env: Environment) -> None:
        """Refuses a buffer that is too small or too large."""
        super().check(env)
        if "buffer_size" not in self.unused_settings():
            Replay.check_room(self.buffer_size, env, self.rollout_size, self.batch_size)


def paced[T](
    agent: ReplaySettings,
    context: Context,
    key: Array,
    update: Callable[[T, Array, Array], tuple[T, Metrics]],
    carry: T,
    warm_up: int = 0,
) -> tuple[T, Metrics]:
    """A scan of `update(carry, key, number)`, over the updates that the last rollout has earned.

    Each rollout that ends after `learning_starts`, and after `warm_up` steps, earns
    `updates_per_step` for each of its steps. Fractions carry over, and `number` counts the run's
    updates from zero. Returns the carry, and the metrics' means as `Agent.update` gives them.
    """
    stride, start = agent.rollout_size, jnp.maximum(agent.learning_starts, warm_up)
    earned = Fraction(stride * agent.updates_per_step).limit_denominator(_FINEST_FRACTION)
    whole, part = divmod(earned.numerator, earned.denominator)
    rollouts = context.steps // stride - start // stride
    cycles, within = jnp.divmod(rollouts - 1, earned.denominator)
    extras, remainder = jnp.divmod(within * part, earned.denominator)
    made = (rollouts - 1) * whole + cycles * part + extras
    rows = jax.random.split(key, whole + 1), made + jnp.arange(whole + 1)
    update = jax.jit(update, inline=True)  # So that it is traced once.

    def repeat(which: slice, carry: T) -> tuple[T, Metrics]:
        keys, numbers = (x[which] for x in rows)
        carry, metrics = trees.scan_rows(lambda x, row: update(x, *row), carry, (keys, numbers))
        return carry, jax.tree.map(jnp.sum, metrics) | {"updates": jnp.int32(len(keys))}

    # Counts are static and conditions use only the clock, so this stays differentiable, and
    # under vmap a skipped update is really skipped.
    rounds = [(rollouts > 0, slice(whole))] if whole else []
    if part:
        rounds.append(
            ((rollouts > 0) & (remainder + part >= earned.denominator), slice(whole, None))
        )
    totals = []
    for is_due, which in rounds:
        carry, metrics = trees.if_due(is_due, functools.partial(repeat, which), carry)
        totals.append(metrics)
    sums = jax.tree.map(lambda *sums: sum(sums), *totals)
    count = sums.pop("updates")
    divisor = jnp.maximum(count, 1) if whole and part else max(whole, 1)
    means = jax.tree.map(lambda x: jnp.float32(x) / divisor, sums)
    return carry, means | {"updates": count, "averaged": True}
