"""Array operations that XLA compiles well.

Unlike `x[i]` and `x.at[i]`, `take` and `put` become plain loads and stores, whose cost does not
depend on the array's size. Their indices must be in bounds.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

_WORTH_A_LOOP = 32


def take(array: ArrayLike, *index: ArrayLike) -> Array:
    """`array[index]`, for scalar indices."""
    array = jnp.asarray(array)
    rest = array.shape[len(index) :]
    sizes = (1,) * len(index) + rest
    corner = _corner(array, index)
    return jax.lax.dynamic_slice(array, corner, sizes, allow_negative_indices=False).reshape(rest)


def put(array: Array, value: ArrayLike, *index: ArrayLike) -> Array:
    """`array.at[index].set(value)`, for scalar indices."""
    value = jnp.expand_dims(jnp.asarray(value, array.dtype), range(len(index)))
    corner = _corner(array, index)
    return jax.lax.dynamic_update_slice(array, value, corner, allow_negative_indices=False)


def channels_last(planes: ArrayLike) -> Array:
    """From `[C, H, W]` to `[H, W, C]`. Four planes of bytes go as one word for each pixel."""
    planes = jnp.asarray(planes)
    if planes.dtype != jnp.uint8 or len(planes) != 4:
        return jnp.moveaxis(planes, 0, -1)
    a, b, c, d = (plane.astype(jnp.uint32) for plane in planes)
    return jax.lax.bitcast_convert_type(a | b << 8 | c << 16 | d << 24, jnp.uint8)


def is_key(array: Any) -> bool:
    """Whether an array, or its shape and type, is of random keys."""
    return jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)


def as_numbers(array: Any) -> Any:
    """The words of an array of keys, and any other array as it is."""
    return jax.random.key_data(array) if is_key(array) else array


def kept_apart(x: Array) -> Array:
    """`x`, unchanged, where merging the operations on its two sides would change the result."""
    return jax.lax.optimization_barrier(x)


def barrier(x: Array) -> Array:
    """As `written_out`, for both `x` and its gradient. A few numbers are not worth a loop."""
    return jax.lax.optimization_barrier(x) if x.size >= _WORTH_A_LOOP else x


@jax.custom_jvp
def written_out(x: Array) -> Array:
    """`x`, unchanged, but in memory: XLA may not merge the loops that make it and use it.

    Merged loops repeat work, or are too tangled to vectorize. The gradient passes freely.
    """
    return barrier(x)


written_out.defjvps(lambda change, *_: change)


def computed_once(x: Array) -> Array:
    """A finite float `x`, unchanged, which XLA may not work out again for each of its uses.

    A use that read an array again after a write to it would need a copy of the whole array. XLA
    does not repeat a remainder, even within one kernel, where `written_out` has no effect.
    """
    return jax.lax.rem(x, jnp.full_like(x, jnp.inf))


def for_each[T](count: Array, body: Callable[[Array, Array, T], T], carry: T) -> T:
    """Calls `body(index, is_real, carry)` for a traced `count` of indices.

    Under `vmap`, every run loops as long as the longest, and `body` must change nothing unless
    `is_real`. JAX's own rule for that case would copy the whole carry in each turn.
    """
    return jax.lax.fori_loop(0, _longest(count), lambda i, c: body(i, i < count, c), carry)


@jax.custom_batching.custom_vmap
def _longest(count: Array) -> Array:
    return count


@_longest.def_vmap
def _longest_in_batch(_size: int, _batched: Any, counts: Array) -> tuple[Array, bool]:
    return _longest(counts.max()), False


def _corner(array: Array, index: tuple[ArrayLike, ...]) -> list[Array]:
    return [jnp.asarray(i, jnp.int32) for i in (*index, *[0] * (array.ndim - len(index)))]
