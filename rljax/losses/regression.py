"""Element-wise losses on an error, and their weights."""

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def l2_loss(predictions: ArrayLike, targets: ArrayLike | None = None) -> Array:
    """Half the squared error. Without `targets`, `predictions` is the error itself."""
    if targets is not None:
        chex.assert_shape(targets, jnp.shape(predictions))
        predictions = jnp.subtract(predictions, targets)
    return 0.5 * jnp.square(predictions)


def huber_loss(x: ArrayLike, delta: ArrayLike = 1.0) -> Array:
    """Half the squared error up to `delta`, and linear beyond it (Huber, 1964)."""
    size = jnp.abs(x)
    quadratic = jnp.minimum(size, delta)
    return quadratic * (size - 0.5 * quadratic)


def importance_weights(probabilities: Array, exponent: ArrayLike) -> Array:
    """The weights that undo prioritized sampling, `[B]`, the largest being 1 (Schaul et al., 2016).

    `probabilities` are those with which the items were drawn, in any unit. An `exponent` of 1
    corrects in full, and 0 not at all.
    """
    return (probabilities.min() / probabilities) ** exponent
