"""V-trace (Espeholt et al., 2018) and its leaky form (Zahavy et al., 2020), with rlax's names.

Arrays are `[T, ...]`, with `done_t` as in `returns`. `rho_tm1` is an action's probability under
the policy that is valued, over that under the one that acted. A step that is false in
`sample_mask` is skipped: it adds nothing, and passes on the error of the step after it.
"""

from typing import NamedTuple

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.losses.common import assert_shape_or_scalar, held_error
from rljax.losses.one_step import td_learning, td_target
from rljax.losses.returns import discounted_returns, episode_ends


class VTraceOutput(NamedTuple):
    """The critic's errors, the actor's advantages and the action values. Each is `[T, ...]`."""

    errors: Array
    pg_advantage: Array
    q_estimate: Array


def vtrace(
    v_tm1: Array,
    v_t: Array,
    r_t: Array,
    discount_t: ArrayLike,
    rho_tm1: Array,
    lambda_: ArrayLike = 1.0,
    clip_rho_threshold: ArrayLike = 1.0,
    stop_target_gradients: bool = True,
    sample_mask: Array | None = None,
    *,
    done_t: Array | None = None,
) -> Array:
    """The V-trace errors, `[T, ...]`. `clip_rho_threshold` limits the ratio on each TD error."""
    steps = v_tm1, v_t, r_t, discount_t, rho_tm1
    options = lambda_, clip_rho_threshold, stop_target_gradients, sample_mask
    return leaky_vtrace(*steps, 1.0, *options, done_t=done_t)


def leaky_vtrace(
    v_tm1: Array,
    v_t: Array,
    r_t: Array,
    discount_t: ArrayLike,
    rho_tm1: Array,
    alpha_: ArrayLike = 1.0,
    lambda_: ArrayLike = 1.0,
    clip_rho_threshold: ArrayLike = 1.0,
    stop_target_gradients: bool = True,
    sample_mask: Array | None = None,
    *,
    done_t: Array | None = None,
) -> Array:
    """Errors, `[T, ...]`, between V-trace's at an `alpha_` of 1 and importance sampling's at 0."""
    chex.assert_shape(rho_tm1, jnp.shape(r_t))
    assert_shape_or_scalar(lambda_, jnp.shape(r_t))
    td_errors = td_learning(v_tm1, r_t, discount_t, v_t, stop_target_gradients=False)
    weighted = _clipped(rho_tm1, clip_rho_threshold, alpha_) * td_errors
    decay = _clipped(rho_tm1, 1.0, alpha_) * lambda_ * discount_t
    if sample_mask is not None:
        chex.assert_shape(sample_mask, r_t.shape)
        weighted, decay = jnp.where(sample_mask, weighted, 0), jnp.where(sample_mask, decay, 1)
    errors = discounted_returns(weighted, decay, 0.0, stop_target_gradients=False, done_t=done_t)
    return held_error(errors, v_tm1, stop_target_gradients)


def vtrace_td_error_and_advantage(
    v_tm1: Array,
    v_t: Array,
    r_t: Array,
    discount_t: ArrayLike,
    rho_tm1: Array,
    lambda_: ArrayLike = 1.0,
    clip_rho_threshold: ArrayLike = 1.0,
    clip_pg_rho_threshold: ArrayLike = 1.0,
    stop_target_gradients: bool = True,
    sample_mask: Array | None = None,
    *,
    done_t: Array | None = None,
) -> VTraceOutput:
    """All that IMPALA learns from. `clip_pg_rho_threshold` limits the ratio on each advantage."""
    steps = v_tm1, v_t, r_t, discount_t, rho_tm1
    options = lambda_, clip_rho_threshold, clip_pg_rho_threshold, stop_target_gradients, sample_mask
    return leaky_vtrace_td_error_and_advantage(*steps, 1.0, *options, done_t=done_t)


def leaky_vtrace_td_error_and_advantage(
    v_tm1: Array,
    v_t: Array,
    r_t: Array,
    discount_t: ArrayLike,
    rho_tm1: Array,
    alpha: ArrayLike = 1.0,
    lambda_: ArrayLike = 1.0,
    clip_rho_threshold: ArrayLike = 1.0,
    clip_pg_rho_threshold: ArrayLike = 1.0,
    stop_target_gradients: bool = True,
    sample_mask: Array | None = None,
    *,
    done_t: Array | None = None,
) -> VTraceOutput:
    """`leaky_vtrace`'s errors, with advantages and action values.

    `stop_target_gradients` holds only the V-trace targets, so gradients pass through the rest of
    an advantage. The policy-gradient losses stop them.
    """
    steps = v_tm1, v_t, r_t, discount_t, rho_tm1
    options = lambda_, clip_rho_threshold, stop_target_gradients, sample_mask
    errors = leaky_vtrace(*steps, alpha, *options, done_t=done_t)
    corrected = jnp.roll(v_tm1, -1, axis=0) + jnp.roll(errors, -1, axis=0) * lambda_
    later = jnp.where(episode_ends(r_t, done_t), v_t, corrected)
    q_estimate = td_target(r_t, discount_t, later, stop_target_gradients=False)
    pg_advantage = _clipped(rho_tm1, clip_pg_rho_threshold, alpha) * (q_estimate - v_tm1)
    return VTraceOutput(errors, pg_advantage, q_estimate)


def _clipped(rho: Array, threshold: ArrayLike, alpha: ArrayLike) -> Array:
    """The ratio up to `threshold`, plus the share `1 - alpha` of what lies above it."""
    clipped = jnp.minimum(rho, threshold)
    if isinstance(alpha, int | float) and alpha == 1:
        return clipped  # Even if the ratio has overflowed, where 0 × ∞ would be NaN.
    return clipped + (rho - clipped) * (1 - alpha)
