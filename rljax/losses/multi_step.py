"""TD errors against λ-returns, with rlax's names, argument order and results.

Arrays are `[T, ...]` and action values `[T, ..., A]`, with `done_t` as in `returns`. Sections refer
to Sutton and Barto, "Reinforcement Learning: An Introduction", second edition.
"""

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.losses.one_step import select_action
from rljax.losses.returns import lambda_returns


def td_lambda(
    v_tm1: Array,
    r_t: Array,
    discount_t: ArrayLike,
    v_t: Array,
    lambda_: ArrayLike,
    stop_target_gradients: bool = True,
    *,
    done_t: Array | None = None,
) -> Array:
    """The TD(λ) errors, `[T, ...]` (Sutton, 1988; section 12.1)."""
    chex.assert_shape([v_tm1, v_t], jnp.shape(r_t))
    targets = lambda_returns(r_t, discount_t, v_t, lambda_, stop_target_gradients, done_t=done_t)
    return targets - v_tm1


def sarsa_lambda(
    q_tm1: Array,
    a_tm1: Array,
    r_t: Array,
    discount_t: ArrayLike,
    q_t: Array,
    a_t: Array,
    lambda_: ArrayLike,
    stop_target_gradients: bool = True,
    *,
    done_t: Array | None = None,
) -> Array:
    """The SARSA(λ) errors, `[T, ...]` (Rummery and Niranjan, 1994; section 12.7)."""
    chex.assert_shape(q_t, q_tm1.shape)
    v_tm1, v_t = select_action(q_tm1, a_tm1), select_action(q_t, a_t)
    return td_lambda(v_tm1, r_t, discount_t, v_t, lambda_, stop_target_gradients, done_t=done_t)


def q_lambda(
    q_tm1: Array,
    a_tm1: Array,
    r_t: Array,
    discount_t: ArrayLike,
    q_t: Array,
    lambda_: ArrayLike,
    stop_target_gradients: bool = True,
    *,
    done_t: Array | None = None,
) -> Array:
    """The Q(λ) errors, `[T, ...]` (Peng and Williams, 1996).

    For Watkins's Q(λ) (section 12.10), make `lambda_` zero wherever the next action is not greedy.
    """
    chex.assert_shape(q_t, q_tm1.shape)
    v_tm1, v_t = select_action(q_tm1, a_tm1), q_t.max(-1)
    return td_lambda(v_tm1, r_t, discount_t, v_t, lambda_, stop_target_gradients, done_t=done_t)
