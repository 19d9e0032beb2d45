"""Scalars `[...]` as probabilities over bins, `[..., N]`, to learn values by cross-entropy.

A scalar beyond the range counts as the range's end. The two-hot functions have rlax's names.
"""

from functools import partial

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import broadcast_to_rank
from jax.typing import ArrayLike

from rljax.losses.distributional import categorical_l2_project
from rljax.losses.transforms import TxPair, compose_tx

_SIGMA_IN_BINS = 0.75  # As Farebrother et al. advise. It spreads a target over about six bins.


def transform_to_2hot_nonlinear(scalar: ArrayLike, bins: Array) -> Array:
    """Splits each scalar between the two rising `bins`, `[N]`, beside it, which keeps its mean."""
    point = jnp.expand_dims(scalar, -1)
    return categorical_l2_project(point, jnp.ones_like(point), bins)


def transform_from_2hot_nonlinear(probs: Array, bins: Array) -> Array:
    """The mean of `bins`, `[N]`, under `probs`."""
    chex.assert_shape(bins, probs.shape[-1:])
    return (probs * broadcast_to_rank(bins, probs.ndim)).sum(-1)


def transform_to_2hot(
    scalar: ArrayLike, min_value: float, max_value: float, num_bins: int
) -> Array:
    """Two-hot probabilities over evenly spaced values (Schrittwieser et al., 2020)."""
    return transform_to_2hot_nonlinear(scalar, jnp.linspace(min_value, max_value, num_bins))


def transform_from_2hot(probs: Array, min_value: float, max_value: float, num_bins: int) -> Array:
    """The mean of evenly spaced values under `probs`, which undoes `transform_to_2hot`."""
    return transform_from_2hot_nonlinear(probs, jnp.linspace(min_value, max_value, num_bins))


def transform_to_hl_gauss(
    scalar: ArrayLike, min_value: float, max_value: float, num_bins: int, sigma: float | None = None
) -> Array:
    """The mass in each bin of a Gaussian around the scalar (Farebrother et al., 2024).

    The bins tile the range, and the Gaussian is cut off at its ends. Its deviation `sigma` is in
    the scalar's units, and is by default three quarters of a bin.
    """
    if sigma is None:
        sigma = _SIGMA_IN_BINS * (max_value - min_value) / num_bins
    mean = jnp.clip(scalar, min_value, max_value)[..., None]
    edges = broadcast_to_rank(jnp.linspace(min_value, max_value, num_bins + 1), mean.ndim)
    # Rounding in the tails can make a difference slightly negative.
    mass = jnp.maximum(jnp.diff(jax.scipy.special.ndtr((edges - mean) / sigma)), 0)
    return mass / mass.sum(-1, keepdims=True)


def transform_from_hl_gauss(
    probs: Array, min_value: float, max_value: float, num_bins: int
) -> Array:
    """The mean of the bins' centres. Within about 3σ of an end, it leans towards the middle."""
    half = (max_value - min_value) / num_bins / 2
    return transform_from_2hot(probs, min_value + half, max_value - half, num_bins)


def twohot_pair(min_value: float, max_value: float, num_bins: int) -> TxPair:
    """`transform_to_2hot` and its inverse."""
    return TxPair(
        lambda scalar: transform_to_2hot(scalar, min_value, max_value, num_bins),
        lambda probs: transform_from_2hot(probs, min_value, max_value, num_bins),
    )


def hl_gauss_pair(
    min_value: float, max_value: float, num_bins: int, sigma: float | None = None
) -> TxPair:
    """`transform_to_hl_gauss` and `transform_from_hl_gauss`."""
    return TxPair(
        lambda scalar: transform_to_hl_gauss(scalar, min_value, max_value, num_bins, sigma),
        lambda probs: transform_from_hl_gauss(probs, min_value, max_value, num_bins),
    )


def muzero_pair(min_value: float, max_value: float, num_bins: int, tx: TxPair) -> TxPair:
    """Rescales by `tx`, then makes two-hot (Schrittwieser et al., 2020). The range is rescaled."""
    return compose_tx(tx, twohot_pair(min_value, max_value, num_bins))


def unbiased_transform_pair(
    min_value: float, max_value: float, num_bins: int, tx: TxPair
) -> TxPair:
    """Has `muzero_pair`'s bins, but splits and averages unscaled values, so it keeps their mean."""
    bins = tx.apply_inv(jnp.linspace(min_value, max_value, num_bins))
    return TxPair(
        partial(transform_to_2hot_nonlinear, bins=bins),
        partial(transform_from_2hot_nonlinear, bins=bins),
    )
