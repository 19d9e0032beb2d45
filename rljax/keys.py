"""Random keys. Every key derives from the seed, its purpose and the iteration, and no more."""

import enum

import jax
from jax.typing import ArrayLike


class Stream(enum.IntEnum):
    """The independent uses of a run's randomness."""

    AGENT_INIT = 0
    FIRST_RESET = 1
    ACT = 2
    STEP = 3
    RESET = 4
    UPDATE = 5
    EVALUATE = 6


def stream(seed: ArrayLike, purpose: Stream) -> jax.Array:
    """The root key of one stream. Philox runs and compiles faster in loops than JAX's default."""
    return jax.random.fold_in(jax.random.key(seed, impl="philox4x32"), purpose.value)
