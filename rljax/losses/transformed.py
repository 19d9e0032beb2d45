"""Returns and errors for values that are learned rescaled (Pohlen et al., 2018), as in rlax.

Each undoes `tx_pair` on the next values, builds an ordinary return from plain rewards, and rescales
that. Arrays are `[T, ...]` and action values `[T, ..., A]`, with `done_t` as in `returns`.
"""

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.losses.off_policy import general_off_policy_returns_from_action_values, retrace_traces
from rljax.losses.one_step import select_action
from rljax.losses.returns import lambda_returns, n_step_bootstrapped_returns
from rljax.losses.transforms import IDENTITY_PAIR, TxPair


def transformed_lambda_returns(
    tx_pair: TxPair,
    r_t: Array,
    discount_t: ArrayLike,
    v_t: Array,
    lambda_: ArrayLike = 1.0,
    stop_target_gradients: bool = False,
    *,
    done_t: Array | None = None,
) -> Array:
    """Rescaled `lambda_returns`."""
    steps = r_t, discount_t, tx_pair.apply_inv(v_t), lambda_
    return tx_pair.apply(lambda_returns(*steps, stop_target_gradients, done_t=done_t))


def transformed_n_step_returns(
    tx_pair: TxPair,
    r_t: Array,
    discount_t: ArrayLike,
    v_t: Array,
    n: int,
    lambda_t: ArrayLike = 1.0,
    stop_target_gradients: bool = False,
    *,
    done_t: Array | None = None,
) -> Array:
    """Rescaled `n_step_bootstrapped_returns`."""
    steps = r_t, discount_t, tx_pair.apply_inv(v_t), n, lambda_t
    return tx_pair.apply(n_step_bootstrapped_returns(*steps, stop_target_gradients, done_t=done_t))


def transformed_general_off_policy_returns_from_action_values(
    tx_pair: TxPair,
    q_t: Array,
    a_t: Array,
    r_t: Array,
    discount_t: ArrayLike,
    c_t: Array,
    pi_t: Array,
    stop_target_gradients: bool = False,
    *,
    done_t: Array | None = None,
) -> Array:
    """Rescaled `general_off_policy_returns_from_action_values`."""
    steps = tx_pair.apply_inv(q_t), a_t, r_t, discount_t, c_t, pi_t
    return tx_pair.apply(
        general_off_policy_returns_from_action_values(*steps, stop_target_gradients, done_t=done_t)
    )


def transformed_q_lambda(
    q_tm1: Array,
    a_tm1: Array,
    r_t: Array,
    discount_t: ArrayLike,
    q_t: Array,
    lambda_: ArrayLike,
    stop_target_gradients: bool = True,
    tx_pair: TxPair = IDENTITY_PAIR,
    *,
    done_t: Array | None = None,
) -> Array:
    """The errors of `q_lambda` for rescaled values, `[T, ...]`."""
    chex.assert_shape([q_tm1, q_t], (*jnp.shape(r_t), q_tm1.shape[-1]))
    targets = transformed_lambda_returns(
        tx_pair, r_t, discount_t, q_t.max(-1), lambda_, stop_target_gradients, done_t=done_t
    )
    return targets - select_action(q_tm1, a_tm1)


def transformed_retrace(
    q_tm1: Array,
    q_t: Array,
    a_tm1: Array,
    a_t: Array,
    r_t: Array,
    discount_t: ArrayLike,
    pi_t: Array,
    mu_t: Array,
    lambda_: ArrayLike,
    eps: float = 1e-8,
    stop_target_gradients: bool = True,
    tx_pair: TxPair = IDENTITY_PAIR,
    *,
    done_t: Array | None = None,
) -> Array:
    """The errors of `retrace` for rescaled values, `[T, ...]` (Badia et al., 2020)."""
    chex.assert_shape(q_t, q_tm1.shape)
    c_t = retrace_traces(a_t, pi_t, mu_t, lambda_, eps)
    targets = transformed_general_off_policy_returns_from_action_values(
        tx_pair, q_t, a_t, r_t, discount_t, c_t, pi_t, stop_target_gradients, done_t=done_t
    )
    return targets - select_action(q_tm1, a_tm1)


def transformed_n_step_q_learning(
    q_tm1: Array,
    a_tm1: Array,
    target_q_t: Array,
    a_t: Array,
    r_t: Array,
    discount_t: ArrayLike,
    n: int,
    stop_target_gradients: bool = True,
    tx_pair: TxPair = IDENTITY_PAIR,
    *,
    done_t: Array | None = None,
) -> Array:
    """R2D2's errors, `[T, ...]` (Kapturowski et al., 2019). `a_t` picks from `target_q_t`."""
    chex.assert_shape(target_q_t, q_tm1.shape)
    v_t = select_action(target_q_t, a_t)
    targets = transformed_n_step_returns(
        tx_pair, r_t, discount_t, v_t, n, 1.0, stop_target_gradients, done_t=done_t
    )
    return targets - select_action(q_tm1, a_tm1)
