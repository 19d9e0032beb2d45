"""Losses for a learned model, and for a policy that imitates a search. `...` is any batch axes."""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.losses.policy_gradients import log_probabilities
from rljax.losses.regression import l2_loss


def gaussian_loss(mean: Array, log_std: Array, target: Array, beta: ArrayLike = 0.0) -> Array:
    """Minus the Gaussian log-likelihood of `target`, less its constant. All shapes are `[...]`.

    A `beta` above 0 weights each term by its variance to that power, so that a model does not give
    up on the cases that it is unsure of (Seitzer et al., 2022). The best fit stays the same.
    """
    chex.assert_shape([log_std, target], jnp.shape(mean))
    loss = l2_loss((jax.lax.stop_gradient(target) - mean) * jnp.exp(-log_std)) + log_std
    return loss * jax.lax.stop_gradient(jnp.exp(2 * beta * log_std))


def termination_loss(logit: Array, terminated: Array) -> Array:
    """The cross-entropy of an episode's end. Truncation is no end. All shapes are `[...]`."""
    chex.assert_shape(terminated, jnp.shape(logit))
    return jax.nn.softplus(jnp.where(terminated, -logit, logit))


def consistency_loss(predicted: Array, encoded: Array) -> Array:
    """Half the mean squared gap, `[...]`, between latent states `[..., D]` (Ye et al., 2021).

    `encoded` is that of the observation which really followed. No gradient flows through it.
    """
    chex.assert_shape(encoded, predicted.shape)
    return l2_loss(predicted, jax.lax.stop_gradient(encoded)).mean(-1)


def search_policy_loss(logits: Array, action_weights: Array) -> Array:
    """The cross-entropy, `[...]`, from a search's probabilities to logits, both `[..., A]`."""
    chex.assert_shape(action_weights, logits.shape)
    return -(jax.lax.stop_gradient(action_weights) * log_probabilities(logits)).sum(-1)
