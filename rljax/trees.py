"""Small operations on pytrees."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from rljax._xla import arrays

# `x[i]`, `x.at[i].set(y)` and a loop of traced length, none of which copies a large table.
take, put, for_each = arrays.take, arrays.put, arrays.for_each


def select[T](condition: jax.Array, if_true: T, if_false: T) -> T:
    """Picks one of two pytrees by a scalar condition."""
    return jax.tree.map(functools.partial(jnp.where, condition), if_true, if_false)


def zeros_like[T](tree: T) -> T:
    """Zeros shaped like a pytree of arrays or of `ShapeDtypeStruct`s."""
    return jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), tree)


def if_due[T](is_due: jax.Array, function: Callable[[T], tuple[T, Any]], carry: T) -> tuple[T, Any]:
    """`function(carry) -> (carry, outputs)` if `is_due`, and else `carry` and zeros."""
    function = jax.jit(function, inline=True)  # So that it is traced once.
    zeros = zeros_like(jax.eval_shape(function, carry)[1])
    return jax.lax.cond(is_due, function, lambda carry: (carry, zeros), carry)


def flatten_rows[T](tree: T) -> T:
    """Merges the two leading axes, such as `[time, env]`."""
    return jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), tree)


def all_finite(tree: Any) -> jax.Array:
    """Whether no leaf holds a NaN or an infinity."""
    return jnp.all(jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)], bool))


def nan_unless(is_valid: jax.Array, x: jax.typing.ArrayLike) -> jax.Array:
    """`x`, or NaN where it is not valid. Otherwise it holds no NaN for `jax_debug_nans` to find."""
    return jnp.add(x, 0 * jnp.where(is_valid, jnp.float32(0), jnp.inf))


def length(tree: Any) -> int:
    """The length of the leading axis."""
    return jax.tree.leaves(tree)[0].shape[0]


def _apart(x: Any) -> Any:
    # XLA can miscompile a shifted in-place update that is next to a reshape (xla#49176).
    return arrays.kept_apart(x) if jnp.size(x) > 1 else x


def only_row[T](tree: T) -> T:
    """Drops leading axes of length one."""
    return jax.tree.map(lambda x: _apart(x.reshape(x.shape[1:])), tree)


def batch_of_one[T](tree: T) -> T:
    """`x[None]` for each leaf, as a network needs of one observation."""
    return jax.tree.map(lambda x: x[None], tree)


def as_row[T](tree: T) -> T:
    """As `batch_of_one`, but safe for state that is updated in place."""
    return jax.tree.map(lambda x: jnp.expand_dims(_apart(x), 0), tree)


def map_rows[T](function: Callable[..., T], *args: Any) -> T:
    """`vmap(function)(*args)`, except that one row stays unbatched and keeps its cheap indexing."""
    return jax.vmap(function)(*args) if length(args) > 1 else as_row(function(*only_row(args)))


def scan_rows[T](function: Callable[[T, Any], tuple[T, Any]], carry: T, rows: Any) -> tuple[T, Any]:
    """`lax.scan`, except that one row makes no loop."""
    if length(rows) > 1:
        return jax.lax.scan(function, carry, rows)
    carry, output = function(carry, only_row(rows))
    return carry, as_row(output)
