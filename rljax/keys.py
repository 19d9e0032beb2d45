"""Random keys. Every key derives from the seed, its purpose and a count of steps, and no more.

Their generator is Philox4x32-10 (Salmon et al., 2011), with the JAX key as three quarters of its
counter. A step's key is then just (seed, purpose, step) and costs nothing to make, and one hash
serves up to four numbers. JAX's own generators need a hash to make the key and another for each
number, which is most of the time of a tabular step.

A few functions, such as `jax.random.poisson`, take only JAX's own keys. A run that calls one has
such a key as its seed, as `loop.shapes` decides.
"""

import enum
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.random import define_prng_impl
from jax.typing import ArrayLike

from rljax.arrays import barrier


class Stream(enum.IntEnum):
    """The independent uses of a run's randomness."""

    AGENT_INIT = 0
    FIRST_RESET = 1
    ACT = 2
    STEP = 3
    RESET = 4
    UPDATE = 5
    EVALUATE = 6


def make(seed: ArrayLike, purpose: Stream, count: ArrayLike = 0) -> Array:
    """The key for one use of randomness. If `seed` is one of JAX's own keys, so is the result."""
    if isinstance(seed, Array) and is_key(seed):
        return jax.random.fold_in(jax.random.fold_in(seed, purpose.value), count)
    return jax.random.wrap_key_data(_words(seed, purpose.value, count), impl=_PHILOX)


def is_key(array: Any) -> bool:
    """Whether an array, or its shape and type, is of random keys."""
    return jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)


def as_numbers(array: Any) -> Any:
    """The words of an array of keys, and any other array as it is."""
    return jax.random.key_data(array) if is_key(array) else array


def philox(counter: list[Array], key: tuple[int, int]) -> list[Array]:
    """Hashes four uint32 arrays into four others."""
    (a, b, c, d), first, second = counter, np.uint32(0xD2511F53), np.uint32(0xCD9E8D57)
    for turn in range(10):
        left = np.uint32((key[0] + turn * 0x9E3779B9) % 2**32)
        right = np.uint32((key[1] + turn * 0xBB67AE85) % 2**32)
        high_a, high_c = jax.lax.mulhi(a, first), jax.lax.mulhi(c, second)
        a, b, c, d = high_c ^ b ^ left, c * second, high_a ^ d ^ right, a * first
    return [a, b, c, d]


def _words(*values: ArrayLike) -> Array:
    return jnp.stack([jnp.asarray(value, jnp.uint32) for value in values], -1)


# Philox's own key keeps these uses apart. It is jitted so that it is traced once for each shape.
_BITS, _SPLIT, _FOLD_IN = range(3)


@jax.jit(static_argnums=2)
def _hash(key: Array, index: Array, use: int) -> list[Array]:
    return philox([index, *(jnp.full_like(index, word) for word in key)], (use, 0))


def _indices(shape: tuple[int, ...]) -> Array:
    return jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)


def _bits(key: Array, width: int, shape: tuple[int, ...]) -> Array:
    size = math.prod(shape)
    if width == 64:
        high, low = _bits(key, 32, (2, *shape)).astype(jnp.uint64)
        return high << 32 | low
    if 0 < size <= 4:
        bits = jnp.stack(_hash(key, jnp.uint32(0), _BITS)[:size]).reshape(shape)
    else:  # One hash for each number needs no shuffling, and vectorizes well in a loop of its own.
        bits = barrier(_hash(key, _indices(shape), _BITS)[0])
    return bits.astype(f"uint{width}")


_PHILOX = define_prng_impl(
    key_shape=(3,),
    seed=lambda seed: _words(seed, 0, 0),
    split=lambda key, shape: _words(*_hash(key, _indices(shape), _SPLIT)[:3]),
    fold_in=lambda key, data: _words(*_hash(key, jnp.asarray(data, jnp.uint32), _FOLD_IN)[:3]),
    random_bits=_bits,
    name="rljax_philox",
    tag="rlx",
)


def below(key: Array, limit: ArrayLike, shape: tuple[int, ...] = ()) -> Array:
    """Integers in [0, limit). One draw each, where `randint` makes two; the bias is limit/2³²."""
    return word_below(jax.random.bits(key, shape, jnp.uint32), limit)


def word_below(word: Array, limit: ArrayLike) -> Array:
    """A uniform integer in [0, limit), from a random uint32."""
    return jax.lax.mulhi(word, jnp.full_like(word, limit)).astype(jnp.int32)


def word_coin(word: Array, chance: ArrayLike) -> Array:
    """True with that chance, from a random uint32."""
    return (word >> 8).astype(jnp.int32) * 2.0**-24 < chance
