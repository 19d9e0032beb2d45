"""Random keys, and draws from them.

Every key derives from the seed, its purpose and a count of steps, and no more. A few functions,
such as `jax.random.poisson`, take only JAX's own keys. A run that calls one has such a key as its
seed, as `loop.shapes` decides.
"""

import enum

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax._xla import philox, words
from rljax._xla.arrays import is_key


class Stream(enum.IntEnum):
    """The independent uses of a run's randomness."""

    AGENT_INIT = 0
    FIRST_RESET = 1
    ACT = 2
    STEP = 3
    RESET = 4
    UPDATE = 5
    EVALUATE = 6
    RESTART = 7


def make(seed: ArrayLike, purpose: Stream, count: ArrayLike = 0) -> Array:
    """The key for one use of randomness. If `seed` is one of JAX's own keys, so is the result."""
    if not (isinstance(seed, Array) and is_key(seed)):
        if (key := philox.key(seed, purpose.value, count)) is not None:
            return key
        seed = jax.random.key(seed)
    return jax.random.fold_in(jax.random.fold_in(seed, purpose.value), count)


def below(key: Array, limit: ArrayLike, shape: tuple[int, ...] = ()) -> Array:
    """Integers in [0, limit). One draw each, where `randint` makes two; the bias is limit/2³²."""
    return words.word_below(jax.random.bits(key, shape, jnp.uint32), limit)


def draw(key: Array, probs: Array) -> Array:
    """Draws indices, `[...]`, from probabilities `[..., A]`, but never one of probability zero."""
    return words.word_draw(jax.random.bits(key, probs.shape[:-1], jnp.uint32), probs)
