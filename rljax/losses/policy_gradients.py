"""Losses whose gradients improve a stochastic policy.

`...` stands for any batch axes, and `A` for the actions. Those with rlax's names have its
arguments and results, so they average over their last axis, `T`. The others are element-wise.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.losses.common import assert_shape_or_scalar, held
from rljax.losses.one_step import select_action
from rljax.losses.regression import l2_loss

_LARGEST_LOGIT = 1e30  # Differences of logits stay finite, and so do their multiples.


def log_probabilities(logits: Array) -> Array:
    """The log-softmax of `[..., A]`. It and its gradient are finite even for infinite logits."""
    return jax.nn.log_softmax(jnp.clip(logits, -_LARGEST_LOGIT, _LARGEST_LOGIT))


def softmax_entropy(logits: Array) -> Array:
    """The entropy in nats, `[...]`, of logits `[..., A]`."""
    log_probs = log_probabilities(logits)
    return -(jnp.exp(log_probs) * log_probs).sum(-1)


def score_function_loss(log_prob_t: Array, adv_t: Array, use_stop_gradient: bool = True) -> Array:
    """REINFORCE's loss for any distribution (Williams, 1992). All shapes are `[...]`.

    `adv_t` is the return that followed each action, less any baseline.
    """
    chex.assert_shape(adv_t, jnp.shape(log_prob_t))
    return -log_prob_t * held(adv_t, use_stop_gradient)


def policy_gradient_loss(
    logits_t: Array, a_t: Array, adv_t: Array, w_t: ArrayLike, use_stop_gradient: bool = True
) -> Array:
    """The mean score-function loss, `[...]`, of a softmax policy, with steps weighted by `w_t`.

    `logits_t` is `[..., T, A]`, and the rest are `[..., T]`.
    """
    assert_shape_or_scalar(w_t, jnp.shape(a_t))
    log_prob_t = select_action(log_probabilities(logits_t), a_t)
    return (w_t * score_function_loss(log_prob_t, adv_t, use_stop_gradient)).mean(-1)


def entropy_loss(logits_t: Array, w_t: ArrayLike) -> Array:
    """Minus the mean entropy, `[...]`, of logits `[..., T, A]`, weighted by `w_t`, `[..., T]`."""
    assert_shape_or_scalar(w_t, logits_t.shape[:-1])
    return -(w_t * softmax_entropy(logits_t)).mean(-1)


def clipped_surrogate_pg_loss(
    prob_ratios_t: Array, adv_t: Array, epsilon: ArrayLike, use_stop_gradient: bool = True
) -> Array:
    """PPO's loss (Schulman et al., 2017), `[...]`, from arrays of `[..., T]`.

    A ratio is an action's probability now over its probability when it was taken.
    """
    chex.assert_shape(adv_t, jnp.shape(prob_ratios_t))
    adv_t = held(adv_t, use_stop_gradient)
    clipped = jnp.clip(prob_ratios_t, 1 - epsilon, 1 + epsilon)
    return -jnp.minimum(prob_ratios_t * adv_t, clipped * adv_t).mean(-1)


def qpg_loss(logits_t: Array, q_t: Array, use_stop_gradient: bool = True) -> Array:
    """The policy-gradient loss over all actions (Srinivasan et al., 2018).

    `logits_t` and `q_t` are `[..., T, A]`, and the result is `[...]`. `q_t` gets no gradient.
    """
    probs, advantages = _all_advantages(logits_t, jax.lax.stop_gradient(q_t))
    return -(probs * held(advantages, use_stop_gradient)).sum(-1).mean(-1)


def rm_loss(logits_t: Array, q_t: Array, use_stop_gradient: bool = True) -> Array:
    """Regret matching (Srinivasan et al., 2018): `qpg_loss` with only the positive advantages."""
    probs, advantages = _all_advantages(logits_t, jax.lax.stop_gradient(q_t))
    return -(probs * held(jax.nn.relu(advantages), use_stop_gradient)).sum(-1).mean(-1)


def rpg_loss(logits_t: Array, q_t: Array, use_stop_gradient: bool = True) -> Array:
    """The regret policy gradient's loss (Srinivasan et al., 2018): the sum of positive advantages.

    `logits_t` and `q_t` are `[..., T, A]`, and the result is `[...]`.
    """
    _, advantages = _all_advantages(logits_t, held(q_t, use_stop_gradient))
    return jax.nn.relu(advantages).sum(-1).mean(-1)


def clipped_value_loss(v: Array, old_v: Array, target: Array, epsilon: ArrayLike) -> Array:
    """Half the squared error, with no gain from moving over `epsilon` from `old_v`. All `[...]`."""
    chex.assert_shape([old_v, target], jnp.shape(v))
    old_v, target = jax.lax.stop_gradient((old_v, target))
    clipped = jnp.clip(v, old_v - epsilon, old_v + epsilon)
    return jnp.maximum(l2_loss(v, target), l2_loss(clipped, target))


def standardize(advantages: Array) -> Array:
    """Gives all the advantages together mean 0 and deviation 1. One alone is left as it is."""
    if advantages.size == 1:
        return advantages
    centred = advantages - advantages.ravel()[0]  # So that equal ones leave no rounding error.
    centred -= centred.mean()
    return centred * jax.lax.rsqrt(jnp.square(centred).mean() + 1e-16)


def _all_advantages(logits_t: Array, q_t: Array) -> tuple[Array, Array]:
    """Each action's probability, and its value less the policy's mean. All are `[..., A]`."""
    chex.assert_shape(q_t, logits_t.shape)
    probs = jnp.exp(log_probabilities(logits_t))
    return probs, q_t - (probs * q_t).sum(-1, keepdims=True)
