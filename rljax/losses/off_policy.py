"""Retrace and other corrections for steps that another policy took, with rlax's names.

Arrays are `[T, ...]`, and action values and policies `[T, ..., A]`, with `done_t` as in `returns`.
π is the policy that is valued, and μ the one that acted.
"""

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.losses.common import assert_shape_or_scalar, held_error
from rljax.losses.one_step import select_action, td_target
from rljax.losses.returns import (
    discounted_returns,
    episode_ends,
    truncated_generalized_advantage_estimation,
)


def general_off_policy_returns_from_q_and_v(
    q_t: Array,
    v_t: Array,
    r_t: Array,
    discount_t: ArrayLike,
    c_t: Array,
    stop_target_gradients: bool = False,
    *,
    done_t: Array | None = None,
) -> Array:
    """The returns G = r + γ(v + c(G' - q)), `[T, ...]`, for any traces c (Munos et al., 2016).

    `v_t` is π's mean value, and `q_t` that of the action taken next. No action follows the last
    step, so `q_t` and `c_t` are `[T - 1, ...]`.
    """
    ends = episode_ends(r_t, done_t)
    chex.assert_shape(v_t, r_t.shape)
    chex.assert_shape([q_t, c_t], r_t[1:].shape)
    # After an end, the next action belongs to another episode.
    q_t, c_t = (jnp.where(ends, 0, jnp.insert(x, len(x), 0, axis=0)) for x in (q_t, c_t))
    own_part = td_target(r_t, discount_t, v_t - c_t * q_t, stop_target_gradients=False)
    return discounted_returns(own_part, discount_t * c_t, 0.0, stop_target_gradients, done_t=ends)


def general_off_policy_returns_from_action_values(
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
    """The returns for any traces `c_t`, `[T, ...]`, from discrete actions (Munos et al., 2016).

    Traces of π/μ give importance sampling, λπ tree backup, and λ min(1, π/μ) Retrace.
    """
    chex.assert_shape(pi_t, q_t.shape)
    chex.assert_shape([a_t, c_t], jnp.shape(r_t))
    steps = select_action(q_t, a_t)[:-1], (pi_t * q_t).sum(-1), r_t, discount_t, c_t[:-1]
    return general_off_policy_returns_from_q_and_v(*steps, stop_target_gradients, done_t=done_t)


def retrace_traces(a_t: Array, pi_t: Array, mu_t: Array, lambda_: ArrayLike, eps: float) -> Array:
    """Retrace's λ min(1, π/μ) for the actions `a_t`, `[T, ...]`."""
    chex.assert_shape(mu_t, jnp.shape(a_t))
    assert_shape_or_scalar(lambda_, jnp.shape(a_t))
    return jnp.minimum(select_action(pi_t, a_t) / (mu_t + eps), 1) * lambda_


def retrace(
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
    *,
    done_t: Array | None = None,
) -> Array:
    """The Retrace errors, `[T, ...]` (Munos et al., 2016).

    `pi_t` covers every action, but `mu_t` is the probability of `a_t` alone. `eps` is added to it.
    """
    chex.assert_shape(q_t, q_tm1.shape)
    c_t = retrace_traces(a_t, pi_t, mu_t, lambda_, eps)
    targets = general_off_policy_returns_from_action_values(
        q_t, a_t, r_t, discount_t, c_t, pi_t, stop_target_gradients, done_t=done_t
    )
    return targets - select_action(q_tm1, a_tm1)


def retrace_continuous(
    q_tm1: Array,
    q_t: Array,
    v_t: Array,
    r_t: Array,
    discount_t: ArrayLike,
    log_rhos: Array,
    lambda_: ArrayLike,
    stop_target_gradients: bool = True,
    *,
    done_t: Array | None = None,
) -> Array:
    """The Retrace errors, `[T, ...]`, from the values of the actions taken (Munos et al., 2016).

    `q_t`, `log_rhos` and any array of `lambda_` are for the next actions, so `[T - 1, ...]`.
    `log_rhos` is log(π/μ), and `v_t` is π's mean value.
    """
    chex.assert_shape(q_tm1, jnp.shape(r_t))
    assert_shape_or_scalar(lambda_, jnp.shape(log_rhos))
    c_t = jnp.exp(jnp.minimum(log_rhos, 0)) * lambda_  # Clipped first, so that it cannot overflow.
    targets = general_off_policy_returns_from_q_and_v(
        q_t, v_t, r_t, discount_t, c_t, stop_target_gradients, done_t=done_t
    )
    return targets - q_tm1


def importance_corrected_td_errors(
    r_t: Array,
    discount_t: ArrayLike,
    rho_tm1: Array,
    lambda_: ArrayLike,
    values: Array,
    stop_target_gradients: bool = False,
    *,
    done_t: Array | None = None,
) -> Array:
    """TD(λ) errors with per-decision importance sampling, `[T, ...]` (Precup et al., 2000).

    `rho_tm1` is π/μ. `values` is `[T + 1, ...]`, so a truncated step uses `values[t + 1]`.
    """
    chex.assert_shape(rho_tm1, jnp.shape(r_t))
    assert_shape_or_scalar(lambda_, jnp.shape(r_t))
    traces = jnp.roll(rho_tm1, -1, axis=0) * lambda_  # The last one wraps round, and is not used.
    advantages = truncated_generalized_advantage_estimation(
        r_t, discount_t, traces, values, done_t=done_t
    )
    return held_error(rho_tm1 * advantages, values[:-1], stop_target_gradients)
