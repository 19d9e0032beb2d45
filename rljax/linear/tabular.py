"""The Q-learning update on a plain table, for use in a loop of your own."""

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax import losses
from rljax.parts import policies


def q_update(
    q: ArrayLike,
    s_tm1: ArrayLike,
    a_tm1: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    s_t: ArrayLike,
    learning_rate: ArrayLike,
    allowed: ArrayLike | None = None,
) -> Array:
    """Moves `q`, `[S, A]`, towards the Q-learning targets of one transition or of a batch.

    Every target comes from the table as it was given. A pair that a batch repeats moves once,
    towards the mean of its targets, so the batch's order does not matter. `discount_t` is γ, or
    zero where the step terminated, and `allowed`, `[S, A]`, keeps forbidden actions out of the max.
    """
    q = jnp.asarray(q) * 1.0
    s_tm1, a_tm1, r_t, discount_t, s_t = map(jnp.asarray, (s_tm1, a_tm1, r_t, discount_t, s_t))
    chex.assert_shape(s_t, s_tm1.shape)
    q_t = policies.mask_values(q[s_t], None if allowed is None else jnp.asarray(allowed)[s_t])
    step = learning_rate * losses.q_learning(q[s_tm1], a_tm1, r_t, discount_t, q_t)
    if step.size > 1:
        pair = s_tm1.astype(jnp.int32) * q.shape[1] + a_tm1
        ordered = jnp.sort(pair, axis=None)
        step /= jnp.searchsorted(ordered, pair, "right") - jnp.searchsorted(ordered, pair, "left")
    return q.at[s_tm1, a_tm1].add(step)
