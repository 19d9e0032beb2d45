"""Philox4x32-10 (Salmon et al., 2011), with the JAX key as three quarters of its counter.

A step's key is then just (seed, purpose, step) and costs nothing to make, and one hash serves up to
four numbers. JAX's own generators need a hash to make the key and another for each number, which is
most of the time of a tabular step.
"""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from rljax._xla.arrays import barrier
from rljax._xla.fallback import fast_path

# Philox's own key keeps these uses apart.
_BITS, _SPLIT, _FOLD_IN = range(3)


def key(seed: ArrayLike, purpose: int, count: ArrayLike) -> Array | None:
    """The key for these three numbers, or None if JAX no longer takes a generator of ours."""
    impl = _generator()
    return impl and jax.random.wrap_key_data(_words(seed, purpose, count), impl=impl)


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


@jax.jit(static_argnums=2)  # So that it is traced once for each shape.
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


def _seed(seed: Array) -> Array:
    return _words(seed, 0, 0)


def _split(key: Array, shape: tuple[int, ...]) -> Array:
    return _words(*_hash(key, _indices(shape), _SPLIT)[:3])


def _fold_in(key: Array, number: Any) -> Array:
    return _words(*_hash(key, jnp.asarray(number, jnp.uint32), _FOLD_IN)[:3])


@functools.cache
def _generator() -> Any:
    with fast_path():
        from jax.extend.random import define_prng_impl

        return define_prng_impl(
            key_shape=(3,),
            seed=_seed,
            split=_split,
            fold_in=_fold_in,
            random_bits=_bits,
            name="rljax_philox",
            tag="rlx",
        )
    return None
