"""Reading and changing `[F, A]` weights. The cost follows the active features."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax._xla.arrays import computed_once, put, take
from rljax.linear.features import Active
from rljax.parts import sums


def rows(weights: Array, x: Active) -> Array:
    """The weights of the active features, `[n, A]`."""
    if x.indices is None:
        return weights
    if len(x.indices) == 1:
        return take(weights, x.indices[0])[None]
    return jax.vmap(take, (None, 0))(weights, x.indices)


def values(weights: Array, x: Active) -> Array:
    """The value of every action, `[A]`."""
    return (x.values[:, None] * rows(weights, x)).sum(0)


def add(weights: Array, x: Active, action: ArrayLike, step: ArrayLike = 1.0) -> Array:
    """Adds `step * x` to one action's weights: a step up the gradient of its value."""
    amounts, indices = step * x.values, x.indices
    if indices is None:
        return weights + jnp.where(jnp.arange(weights.shape[1]) == action, amounts[:, None], 0)

    def add_one(position: ArrayLike, weights: Array) -> Array:
        entry = take(indices, position), action
        return put(weights, take(weights, *entry) + take(amounts, position), *entry)

    if len(indices) == 1:
        return add_one(0, weights)
    return jax.lax.fori_loop(0, len(indices), add_one, weights)


def add_compensated(
    weights: Array, residue: Array, x: Active, action: ArrayLike, step: ArrayLike
) -> tuple[Array, Array]:
    """As `add`, for steps so small that rounding would lose them. The residue is `[F, A]` too."""
    amounts, indices = step * x.values, x.indices
    if indices is None:
        return sums.add(weights, residue, add(jnp.zeros_like(weights), x, action, step))

    def add_one(position: ArrayLike, tables: tuple[Array, Array]) -> tuple[Array, Array]:
        entry = take(indices, position), action
        # Each table's new entry depends on the other's old one, so both are read before any write.
        weight, rest = (computed_once(take(table, *entry)) for table in tables)
        weight, rest = sums.add(weight, rest, computed_once(take(amounts, position)))
        return put(tables[0], weight, *entry), put(tables[1], rest, *entry)

    if len(indices) == 1:
        return add_one(0, (weights, residue))
    return jax.lax.fori_loop(0, len(indices), add_one, (weights, residue))
