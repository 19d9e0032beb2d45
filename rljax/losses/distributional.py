"""Losses on distributions of returns, with rlax's names, argument order and results.

`...` stands for any batch axes, `A` for the actions, and `N` and `M` for atoms or quantiles.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import broadcast_to_rank
from jax.typing import ArrayLike

from rljax.losses.common import assert_shape_or_scalar, held
from rljax.losses.one_step import select_action
from rljax.losses.regression import huber_loss


def categorical_l2_project(z_p: Array, probs: Array, z_q: Array) -> Array:
    """Moves `probs` at the points `z_p`, both `[..., M]`, onto the rising atoms `z_q`, `[N]`.

    Each point's mass is split between the atoms beside it, which keeps the mean, and the end
    atoms take all that lies beyond them (Bellemare et al., 2017). The result is `[..., N]`.
    """
    chex.assert_shape(z_p, probs.shape[-jnp.ndim(z_p) :])
    points = jnp.clip(z_p, z_q[0], z_q[-1])[..., None]
    distance = points - broadcast_to_rank(z_q, points.ndim)
    slopes = broadcast_to_rank(jnp.pad(1 / jnp.diff(z_q), 1), points.ndim)
    share = 1 - jnp.where(distance >= 0, distance * slopes[..., 1:], -distance * slopes[..., :-1])
    return (broadcast_to_rank(jnp.maximum(share, 0), probs.ndim + 1) * probs[..., None]).sum(-2)


def categorical_td_learning(
    v_atoms_tm1: Array,
    v_logits_tm1: Array,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    v_atoms_t: Array,
    v_logits_t: Array,
    stop_target_gradients: bool = True,
) -> Array:
    """The cross-entropy of a state's returns against the projected target (Bellemare et al., 2017).

    Atoms are `[N]` and logits `[..., N]`; the rest and the result are `[...]`.
    """
    chex.assert_shape(v_logits_tm1, (*jnp.shape(r_t), len(v_atoms_tm1)))
    chex.assert_shape(v_logits_t, (*jnp.shape(r_t), len(v_atoms_t)))
    probs_t = jax.nn.softmax(v_logits_t)
    target = categorical_l2_project(_shifted(r_t, discount_t, v_atoms_t), probs_t, v_atoms_tm1)
    return -(held(target, stop_target_gradients) * jax.nn.log_softmax(v_logits_tm1)).sum(-1)


def categorical_double_q_learning(
    q_atoms_tm1: Array,
    q_logits_tm1: Array,
    a_tm1: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    q_atoms_t: Array,
    q_logits_t: Array,
    q_t_selector: Array,
    stop_target_gradients: bool = True,
) -> Array:
    """C51's cross-entropy, with the next action picked by `q_t_selector`, `[..., A]`.

    Atoms are `[N]` and logits `[..., A, N]`; the rest and the result are `[...]`.
    """
    *batch, actions, _ = q_logits_tm1.shape
    chex.assert_shape(q_logits_tm1, (*batch, actions, len(q_atoms_tm1)))
    chex.assert_shape(q_logits_t, (*batch, actions, len(q_atoms_t)))
    chex.assert_shape(q_t_selector, (*batch, actions))
    chex.assert_shape([a_tm1, r_t], tuple(batch))
    logits_t = _of_action(q_logits_t.mT, q_t_selector.argmax(-1))
    logits_tm1 = _of_action(q_logits_tm1.mT, a_tm1)
    return categorical_td_learning(
        q_atoms_tm1, logits_tm1, r_t, discount_t, q_atoms_t, logits_t, stop_target_gradients
    )


def categorical_q_learning(
    q_atoms_tm1: Array,
    q_logits_tm1: Array,
    a_tm1: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    q_atoms_t: Array,
    q_logits_t: Array,
    stop_target_gradients: bool = True,
) -> Array:
    """C51's cross-entropy against the projected target (Bellemare et al., 2017).

    Atoms are `[N]` and logits `[..., A, N]`; the rest and the result are `[...]`.
    """
    chex.assert_shape(q_atoms_t, q_logits_t.shape[-1:])
    q_t = jax.nn.softmax(q_logits_t) @ q_atoms_t
    step = q_atoms_tm1, q_logits_tm1, a_tm1, r_t, discount_t, q_atoms_t, q_logits_t
    return categorical_double_q_learning(*step, q_t, stop_target_gradients)


def quantile_regression_loss(
    dist_src: Array,
    tau_src: Array,
    dist_target: Array,
    huber_param: ArrayLike = 0.0,
    stop_target_gradients: bool = True,
) -> Array:
    """How far `dist_src`, `[..., N]`, is from the `tau_src` quantiles of `dist_target`, `[..., M]`.

    The result, `[...]`, is summed over N and averaged over M. A positive `huber_param` uses
    Huber's loss in place of the absolute error (Dabney et al., 2018).
    """
    chex.assert_shape(tau_src, dist_src.shape[-max(1, jnp.ndim(tau_src)) :])
    chex.assert_shape(dist_target, dist_src.shape[:-1] + dist_target.shape[-1:])
    dist_target = held(dist_target, stop_target_gradients)
    error = dist_target[..., None] - dist_src[..., None, :]
    size = jnp.where(jnp.greater(huber_param, 0), huber_loss(error, huber_param), jnp.abs(error))
    tau = broadcast_to_rank(tau_src[..., None, :], error.ndim)
    return (jnp.abs(tau - (error < 0)) * size).mean(-2).sum(-1)


def quantile_q_learning(
    dist_q_tm1: Array,
    tau_q_tm1: Array,
    a_tm1: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    dist_q_t_selector: Array,
    dist_q_t: Array,
    huber_param: ArrayLike = 0.0,
    stop_target_gradients: bool = True,
) -> Array:
    """QR-DQN's loss (Dabney et al., 2018). The mean of `dist_q_t_selector` picks the next action.

    Each `dist` is `[..., N, A]`, with any N of its own, and `tau_q_tm1` is `[N]`. The rest and the
    result are `[...]`.
    """
    *batch, _, actions = dist_q_tm1.shape
    chex.assert_shape([dist_q_t_selector, dist_q_t], (*batch, None, actions))
    chex.assert_shape([a_tm1, r_t], tuple(batch))
    dist_t = _of_action(dist_q_t, dist_q_t_selector.mean(-2).argmax(-1))
    source, target = _of_action(dist_q_tm1, a_tm1), _shifted(r_t, discount_t, dist_t)
    return quantile_regression_loss(source, tau_q_tm1, target, huber_param, stop_target_gradients)


def quantile_expected_sarsa(
    dist_q_tm1: Array,
    tau_q_tm1: Array,
    a_tm1: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    dist_q_t: Array,
    probs_a_t: Array,
    huber_param: ArrayLike = 0.0,
    stop_target_gradients: bool = True,
) -> Array:
    """The quantile loss (Dabney et al., 2018), averaged over next actions by `probs_a_t`.

    Each `dist` is `[..., N, A]`, with any N of its own, `tau_q_tm1` is `[N]` and `probs_a_t` is
    `[..., A]`. The rest and the result are `[...]`.
    """
    *batch, _, actions = dist_q_tm1.shape
    chex.assert_shape(dist_q_t, (*batch, None, actions))
    chex.assert_shape(probs_a_t, (*batch, actions))
    chex.assert_shape([a_tm1, r_t], tuple(batch))
    source = _of_action(dist_q_tm1, a_tm1)

    def against(dist_t: Array) -> Array:
        target = _shifted(r_t, discount_t, dist_t)
        return quantile_regression_loss(
            source, tau_q_tm1, target, huber_param, stop_target_gradients
        )

    each = jax.vmap(against, in_axes=-1, out_axes=-1)(dist_q_t)
    return (held(probs_a_t, stop_target_gradients) * each).sum(-1)


def _of_action(dist: Array, action: ArrayLike) -> Array:
    """`[..., N, A]` and `[...]` give `[..., N]`."""
    return select_action(dist, jnp.broadcast_to(jnp.expand_dims(action, -1), dist.shape[:-1]))


def _shifted(r_t: ArrayLike, discount_t: ArrayLike, z_t: Array) -> Array:
    """The target r + γz for each return z, `[..., N]`."""
    assert_shape_or_scalar(discount_t, jnp.shape(r_t))
    r, discount = jnp.expand_dims(r_t, -1), jnp.expand_dims(discount_t, -1)
    return r + broadcast_to_rank(discount, r.ndim) * broadcast_to_rank(z_t, r.ndim)
