"""Losses for an actor with continuous actions, and for the critics that value them.

`...` stands for any batch axes, `D` for an action's numbers and `K` for the critics.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.losses.common import held_error
from rljax.losses.one_step import td_target
from rljax.losses.regression import l2_loss


def dpg_loss(
    a_t: Array,
    dqda_t: Array,
    dqda_clipping: ArrayLike | None = None,
    use_stop_gradient: bool = True,
) -> Array:
    """A loss whose gradient in `a_t` is `-dqda_t` (Silver et al., 2014), as rlax's.

    `dqda_t` is the critic's gradient at the actor's action, and `dqda_clipping` limits its
    norm. All shapes are `[..., D]`.
    """
    chex.assert_shape(dqda_t, jnp.shape(a_t))
    if dqda_clipping is not None:
        squared_norm = jnp.square(dqda_t).sum(-1, keepdims=True)
        dqda_t *= dqda_clipping * jax.lax.rsqrt(
            jnp.maximum(squared_norm, jnp.square(dqda_clipping))
        )
    return l2_loss(held_error(dqda_t, a_t, use_stop_gradient))


def clipped_double_q_learning(
    q_tm1: Array,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    q_t: Array,
    stop_target_gradients: bool = True,
) -> Array:
    """Each critic's error against the lowest of their next values (Fujimoto et al., 2018).

    `q_tm1`, `q_t` and the result are `[..., K]`, and the rest `[...]`. One critic gives DDPG's
    error, and `soft_values` as `q_t` give SAC's.
    """
    chex.assert_shape(q_t, (*q_tm1.shape[:-1], *q_t.shape[-1:]))
    return td_target(r_t, discount_t, q_t.min(-1), stop_target_gradients)[..., None] - q_tm1


def soft_values(q: Array, log_prob: Array, temperature: ArrayLike) -> Array:
    """Values `[..., K]` of sampled actions, with the bonus for their surprise, `[...]`."""
    chex.assert_shape(log_prob, q.shape[:-1])
    return q - (temperature * log_prob)[..., None]


def soft_policy_loss(q: Array, log_prob: Array, temperature: ArrayLike) -> Array:
    """SAC's actor loss (Haarnoja et al., 2018), `[...]`, from values `[..., K]`.

    The gradient must reach the actor through both `q` and `log_prob`, by way of the sample.
    """
    return -soft_values(q, log_prob, temperature).min(-1)


def temperature_loss(
    log_temperature: ArrayLike, log_prob: Array, target_entropy: ArrayLike
) -> Array:
    """Raises the temperature while the entropy is under its target, and else lowers it. `[...]`."""
    return -jnp.multiply(log_temperature, jax.lax.stop_gradient(log_prob + target_entropy))
