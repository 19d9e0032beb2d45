"""Draws from random 32-bit words, so that one hash of a key can serve several of them."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax._xla.arrays import put, take

_WORD_BITS = 32


def word_below(word: Array, limit: ArrayLike) -> Array:
    """A uniform integer in [0, limit)."""
    return jax.lax.mulhi(word, jnp.full_like(word, limit)).astype(jnp.int32)


def word_coin(word: Array, chance: ArrayLike) -> Array:
    """True with that chance."""
    return (word >> 8).astype(jnp.int32) * 2.0**-24 < chance


def word_pick(word: Array, among: Array) -> Array:
    """The index of one of the marked entries, `[A]`, each of which is equally likely."""
    if len(among) < _WORD_BITS:  # As the bits of one word, each running count is one instruction.
        place = jnp.arange(len(among), dtype=jnp.uint32)
        marks = (among << place).sum(dtype=jnp.uint32)
        total = jax.lax.population_count(marks)
        before = jax.lax.population_count(marks & ((1 << place[1:]) - 1))
    else:
        running = jnp.cumsum(among, dtype=jnp.uint32)
        total, before = running[-1], running[:-1]
    return (before <= jax.lax.mulhi(word, total)).sum(dtype=jnp.int32)


def word_draw(word: Array, probs: Array) -> Array:
    """Indices, `[...]`, drawn by probabilities `[..., A]`, from a word for each."""
    running = jnp.cumsum(probs.astype(jnp.float32), -1)  # Fewer bits would skew the draw.
    threshold = (word[..., None] >> 9).astype(jnp.int32) * jnp.float32(2**-23) * running[..., -1:]
    # Should rounding leave every sum short of the threshold, the first possible index wins.
    return jnp.argmax((probs > 0) * (1 + (running >= threshold)), -1).astype(jnp.int32)


def permutation(key: Array, size: int) -> Array:
    """The numbers below `size`, shuffled. JAX sorts for this, which is slow on a CPU."""

    def fisher_yates() -> Array:
        places = word_below(jax.random.bits(key, (size,), jnp.uint32), jnp.arange(1, size + 1))

        def insert(item: Array, order: Array) -> Array:
            place = take(places, item)
            return put(put(order, take(order, place), item), item, place)

        return jax.lax.fori_loop(0, size, insert, jnp.zeros(size, jnp.int32))

    return jax.lax.platform_dependent(
        cpu=fisher_yates, default=lambda: jax.random.permutation(key, size).astype(jnp.int32)
    )
