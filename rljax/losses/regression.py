"""Element-wise losses on an error, and their weights."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.losses.common import assert_shape_or_scalar


def l2_loss(predictions: ArrayLike, targets: ArrayLike | None = None) -> Array:
    """Half the squared error. Without `targets`, `predictions` is the error itself."""
    if targets is not None:
        assert_shape_or_scalar(targets, jnp.shape(predictions))
        predictions = jnp.subtract(predictions, targets)
    return 0.5 * jnp.square(predictions)


def huber_loss(x: ArrayLike, delta: ArrayLike = 1.0) -> Array:
    """Half the squared error up to `delta`, and linear beyond it (Huber, 1964)."""
    size = jnp.abs(x)
    quadratic = jnp.minimum(size, delta)
    return quadratic * (size - 0.5 * quadratic)


def expectile_loss(predictions: ArrayLike, targets: ArrayLike, expectile: ArrayLike) -> Array:
    """The squared error, weighted so that its minimum is an expectile (Newey and Powell, 1987).

    Targets above the prediction weigh `expectile`, and those below `1 - expectile`. All `[...]`.
    """
    assert_shape_or_scalar(targets, jnp.shape(predictions))
    error = jnp.subtract(targets, predictions)
    return jnp.where(error < 0, 1 - expectile, expectile) * jnp.square(error)


def likelihood(predictions: ArrayLike, targets: ArrayLike) -> Array:
    """The Bernoulli likelihood of `targets` under the probabilities `predictions`. All `[...]`."""
    return jnp.exp(-log_loss(predictions, targets))


def log_loss(predictions: ArrayLike, targets: ArrayLike) -> Array:
    """The binary cross-entropy of `targets` under the probabilities `predictions`. All `[...]`."""
    assert_shape_or_scalar(targets, jnp.shape(predictions))
    p, y = jnp.asarray(predictions), jnp.asarray(targets)
    # 0 log 0 is 0. Guarding the argument keeps the gradient finite too.
    log_yes = jnp.log(jnp.where((p == 0) & (y == 0), 1, p))
    log_no = jnp.log1p(-jnp.where((p == 1) & (y == 1), 0, p))
    return -(y * log_yes + (1 - y) * log_no)


@jax.custom_vjp
def clip_gradient(x: Array, gradient_min: ArrayLike, gradient_max: ArrayLike) -> Array:
    """Gives `x`, an array or a pytree, and clips each element of the gradient that returns to it.

    On the error inside `l2_loss` this is DQN's clipping (Mnih et al., 2015).
    """
    return x


clip_gradient.defvjp(
    lambda x, *limits: (x, limits),
    lambda limits, gradient: (jax.tree.map(lambda g: jnp.clip(g, *limits), gradient), None, None),
)


def importance_weights(probabilities: Array, exponent: ArrayLike) -> Array:
    """The weights that undo prioritized sampling, `[B]`, the largest being 1 (Schaul et al., 2016).

    `probabilities` are those with which the items were drawn, in any unit. An `exponent` of 1
    corrects in full, and 0 not at all.
    """
    return (probabilities.min() / probabilities) ** exponent
