"""The values of a rollout's next observations, from as few passes of a network as possible."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from rljax.types import Transition


def next_values(rollout: Transition, values: Array, value: Callable[[Transition], Array]) -> Array:
    """The values of `rollout.next_obs`, `[time, env]`, given those of `rollout.obs`.

    Each is the next row's, unless the step is truncated or the rollout's last. For such a row,
    `value(row)` works them out. After a termination, the value is of no use.
    """

    def of_row(row: tuple[Array, Transition, Array]) -> Array:
        is_unseen, step, known = row
        return jax.lax.cond(is_unseen, lambda: value(step), lambda: known)

    is_unseen = rollout.truncated.any(1).at[-1].set(True)
    return jax.lax.map(of_row, (is_unseen, rollout, jnp.roll(values, -1, axis=0)))
