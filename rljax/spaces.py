"""The sets that observations and actions belong to.

An observation may also be a pytree. Its space is then the same pytree, with a space for each leaf.
"""

import dataclasses
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike, DTypeLike

from rljax import keys
from rljax.errors import InputError

_WIDEST_REAL_BOUND = 1e6


@dataclasses.dataclass(frozen=True)
class Discrete:
    """The integers 0 to `n` - 1."""

    n: int
    # The axes that the integers count through, such as rows and columns; for features.
    grid: tuple[int, ...] | None = dataclasses.field(default=None, repr=False, compare=False)
    shape = ()
    dtype = np.dtype(np.int32)

    @property
    def size(self) -> int:
        """How many numbers an element has as a one-hot vector."""
        return self.n

    def sample(self, key: jax.Array) -> jax.Array:
        """Draws one element uniformly."""
        return keys.below(key, self.n)

    def contains(self, x: ArrayLike) -> jax.Array:
        """Whether `x` is one element of the space."""
        x = jnp.asarray(x)
        if x.shape != () or not jnp.issubdtype(x.dtype, jnp.integer):
            return jnp.asarray(False)
        return (x >= 0) & (x < self.n)


@dataclasses.dataclass(frozen=True)
class MultiDiscrete:
    """Several choices at once: vectors whose element i is from 0 to `sizes[i]` - 1."""

    sizes: tuple[int, ...]
    dtype = np.dtype(np.int32)

    def __post_init__(self) -> None:
        object.__setattr__(self, "sizes", tuple(np.ravel(self.sizes).tolist()))

    @property
    def shape(self) -> tuple[int]:
        """One number for each choice."""
        return (len(self.sizes),)

    @property
    def size(self) -> int:
        """How many numbers an element has as one-hot vectors, end to end. So has a mask."""
        return sum(self.sizes)

    def split(self, x: jax.Array) -> list[jax.Array]:
        """Cuts `[..., size]` into the part for each choice."""
        return jnp.split(x, np.cumsum(self.sizes)[:-1], -1)

    def sample(self, key: jax.Array) -> jax.Array:
        """Draws one element uniformly."""
        return keys.below(key, np.uint32(self.sizes), self.shape)

    def contains(self, x: ArrayLike) -> jax.Array:
        """Whether `x` is one element of the space."""
        x = jnp.asarray(x)
        if x.shape != self.shape or not jnp.issubdtype(x.dtype, jnp.integer):
            return jnp.asarray(False)
        return jnp.all((x >= 0) & (x < np.array(self.sizes)))


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Box:
    """Arrays between `low` and `high`. A bound may be infinite, or depend on a swept parameter."""

    low: ArrayLike | tuple[ArrayLike, ...]
    high: ArrayLike | tuple[ArrayLike, ...]
    shape: tuple[int, ...]
    dtype: DTypeLike = np.float32
    # Whether the last axis holds an episode's latest frames, oldest first, with its first frame
    # standing in for those before it. Replay then keeps each frame once.
    is_frame_stack: bool = False

    def __repr__(self) -> str:
        return f"Box(shape={self.shape})"

    @property
    def size(self) -> int:
        """How many numbers an element has."""
        return math.prod(self.shape)

    @property
    def bounds(self) -> tuple[jax.Array, jax.Array]:
        """`low` and `high`, as float arrays of the space's shape."""
        low, high = (jnp.asarray(bound, jnp.float32) for bound in (self.low, self.high))
        return jnp.broadcast_to(low, self.shape), jnp.broadcast_to(high, self.shape)

    @property
    def is_bounded(self) -> jax.Array:
        """Marks the elements whose bounds are both real, and not stand-ins such as 1e38."""
        low, high = self.bounds
        return jnp.maximum(jnp.abs(low), jnp.abs(high)) < _WIDEST_REAL_BOUND

    def from_unit(self, x: jax.Array) -> jax.Array:
        """The elements nearest to `x`, `[..., size]`, in which ±1 stand for the bounds.

        A number without two real bounds is not stretched.
        """
        centre, radius = self._frame()
        x = jnp.clip(centre + radius * x.reshape(x.shape[:-1] + self.shape), *self.bounds)
        return (x if jnp.issubdtype(self.dtype, jnp.floating) else jnp.round(x)).astype(self.dtype)

    def to_unit(self, x: jax.Array) -> jax.Array:
        """The inverse of `from_unit`: elements with any batch axes become `[..., size]`."""
        centre, radius = self._frame()
        x = (x - centre) / jnp.where(radius > 0, radius, 1)
        return x.reshape(*x.shape[: x.ndim - len(self.shape)], self.size)

    def _frame(self) -> tuple[jax.Array, jax.Array]:
        near_zero = jnp.clip(0.0, *self.bounds)
        low = jnp.where(self.is_bounded, self.bounds[0], near_zero - 1)
        high = jnp.where(self.is_bounded, self.bounds[1], near_zero + 1)
        return (low + high) / 2, (high - low) / 2

    def sample(self, key: jax.Array) -> jax.Array:
        """Draws one element: uniform where both bounds are finite, a clipped normal elsewhere."""
        low, high = self.bounds
        whole = not jnp.issubdtype(self.dtype, jnp.floating)
        u = jax.random.uniform(key, self.shape, jnp.float32)
        bell = jax.lax.erf_inv(2 * u - (1 - 2**-24)) * 2**0.5
        x = jnp.where(jnp.isfinite(high - low), low + u * (high + whole - low), bell).clip(
            low, high
        )
        return (jnp.floor(x) if whole else x).astype(self.dtype)

    def contains(self, x: ArrayLike) -> jax.Array:
        """Whether `x` is one element of the space."""
        if jnp.shape(x) != self.shape:
            return jnp.asarray(False)
        low, high = self.bounds
        return jnp.all((low <= x) & (x <= high))


Space = Discrete | MultiDiscrete | Box


class Masked(NamedTuple):
    """An observation that comes with the actions allowed at it. Its space is that of `obs`."""

    obs: Any
    action_mask: jax.Array


def visible(obs: Any) -> Any:
    """An observation without any mask."""
    return obs.obs if isinstance(obs, Masked) else obs


def zeros(space: Any) -> Any:
    """An element of zeros, for a space or a pytree of spaces."""
    return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), space)


def as_floats(space: Space, x: jax.Array) -> jax.Array:
    """Elements with any batch axes as float32. Each discrete choice becomes one-hot."""
    if isinstance(space, MultiDiscrete):
        choice = np.repeat(np.arange(len(space.sizes)), space.sizes)
        return jnp.float32(x[..., choice] == np.concatenate(list(map(np.arange, space.sizes))))
    if isinstance(space, Discrete):
        return jax.nn.one_hot(x, space.n, dtype=jnp.float32)
    return x.astype(jnp.float32)


def contains(space: Any, obs: Any) -> jax.Array:
    """Whether `obs` is one element of a space, or of a pytree of spaces."""
    each = jax.tree.map(lambda leaf, x: leaf.contains(x), space, visible(obs))
    return jnp.array(jax.tree.leaves(each)).all()


def cast(space: Any, obs: Any) -> Any:
    """One observation as arrays of its space's types. Lists and numbers will do."""
    if isinstance(obs, Masked):
        return Masked(cast(space, obs.obs), jnp.asarray(obs.action_mask, bool))

    def cast_leaf(leaf: Space, x: Any) -> jax.Array:
        return jnp.asarray(x, leaf.dtype).reshape(leaf.shape)

    try:
        return jax.tree.map(cast_leaf, space, obs)
    except (TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"this is not one observation of {space}: {cause}") from None
