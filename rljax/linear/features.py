"""Feature vectors for linear methods (Sutton and Barto, 2018, section 9.5)."""

import dataclasses
import itertools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rljax import trees
from rljax._xla.arrays import take
from rljax.errors import InputError
from rljax.spaces import Box, Discrete, Space, visible


class Active(NamedTuple):
    """One observation's features. Those that are not listed are zero."""

    indices: Array | None  # [n]; None when every feature is listed, in order.
    values: Array  # [n]

    def plus(self, other: Active, scale: Array) -> Active:
        """The sum self + scale * other, in which an index may repeat."""
        if self.indices is None or other.indices is None:
            return Active(None, self.values + scale * other.values)
        indices = jnp.concatenate([self.indices, other.indices], -1)
        return Active(indices, jnp.concatenate([self.values, scale * other.values], -1))

    def times(self, scale: Array) -> Active:
        """The product scale * self."""
        return self._replace(values=scale * self.values)


class Features:
    """A hashable map from observations to features. A subclass needs `size` and `__call__`."""

    def __post_init__(self) -> None:
        for name in {"bins", "num_tilings", "order", "width"} & vars(self).keys():
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be positive, not {getattr(self, name)}")

    def size(self, space: Space) -> int:
        """The number of features. Raises `InputError` if they do not fit the space."""
        raise NotImplementedError

    def __call__(self, space: Space, obs: Array) -> Active:
        """The features of one observation."""
        raise NotImplementedError

    def squared_norm(self, space: Space) -> float:
        """The greatest x·x. Agents divide their step size by it."""
        return 1.0

    def unit_weights(self, space: Space) -> Array:
        """The weights, `[F]`, that give every observation the value 1."""
        return jnp.ones(self.size(space), jnp.float32)

    def dense(self, space: Space, obs: Array) -> Array:
        """Every feature of one observation, `[F]`."""
        indices, values = self(space, visible(obs))
        if indices is None:
            return values
        return jnp.zeros(self.size(space), values.dtype).at[indices].add(values)


def dimensions(space: Space) -> int:
    """The number of coordinates of an observation."""
    return len(space.grid or (space.n,)) if isinstance(space, Discrete) else math.prod(space.shape)


def is_valid(space: Box, obs: Array) -> Array:
    """Marks the elements, with any batch axes, that are finite or equal to an infinite bound."""
    low, high = space.bounds
    return jnp.isfinite(obs) | (obs == low) | (obs == high)


def coordinates(space: Space, obs: Array) -> Array:
    """Places an observation in the unit cube, `[D]`.

    An unbounded element gets a sigmoid, and one that is not valid becomes NaN.
    """
    if isinstance(space, Discrete):
        grid = space.grid or (space.n,)
        return (jnp.stack(jnp.unravel_index(obs, grid)) + 0.5) / jnp.array(grid, jnp.float32)
    assert isinstance(space, Box)
    obs, (low, high) = obs.astype(jnp.float32), space.bounds
    scaled = (obs - low) / jnp.where(high > low, high - low, 1)
    placed = jnp.where(space.is_bounded, scaled.clip(0, 1), jax.nn.sigmoid(obs))
    return trees.nan_unless(is_valid(space, obs), placed).ravel()  # A clip may drop a NaN.


@dataclasses.dataclass(frozen=True)
class OneHot(Features):
    """One feature for each state: a table."""

    def size(self, space: Space) -> int:
        """The number of states."""
        if not isinstance(space, Discrete):
            raise InputError(
                f"a table needs discrete states, and these are continuous: {space}. "
                "Use other features, as experiments.linear does"
            )
        return space.n

    def __call__(self, space: Space, obs: Array) -> Active:
        """The state's own feature."""
        return Active(jnp.reshape(obs, 1), jnp.ones(1, jnp.float32))


@dataclasses.dataclass(frozen=True)
class TileCoding(Features):
    """Grids that are shifted against each other, each with one active tile (section 9.5.4)."""

    bins: int = 8  # Tiles along each dimension. A shifted grid needs one more.
    num_tilings: int = 8

    @property
    def _side(self) -> int:
        return self.bins + (self.num_tilings > 1)

    def size(self, space: Space) -> int:
        """The tiles of every grid."""
        return self.num_tilings * self._side ** dimensions(space)

    def __call__(self, space: Space, obs: Array) -> Active:
        """Shifts by (1, 3, 5, …) units, which leaves no diagonal artifacts."""
        count, tiling = dimensions(space), np.arange(self.num_tilings)
        shifts = np.outer(2 * np.arange(count) + 1, tiling) % self.num_tilings / self.num_tilings
        indices, positions = jnp.asarray(tiling, jnp.int32), coordinates(space, obs)
        for position, shift in zip(positions, shifts, strict=True):
            tile = (position * self.bins + shift.astype(np.float32)).astype(jnp.int32)
            indices = indices * self._side + jnp.minimum(tile, self._side - 1)
        # An index cannot be NaN, so the values say that no tile holds the observation.
        value = trees.nan_unless(~jnp.isnan(positions).any(), 1)
        return Active(indices, jnp.full(self.num_tilings, value, jnp.float32))

    def squared_norm(self, space: Space) -> float:
        """One for each grid."""
        return self.num_tilings

    def unit_weights(self, space: Space) -> Array:
        """An equal share for each grid."""
        return super().unit_weights(space) / self.num_tilings


@dataclasses.dataclass(frozen=True)
class Aggregation(TileCoding):
    """One grid, whose cells each share a value (example 9.1)."""

    num_tilings: int = dataclasses.field(default=1, init=False)


@dataclasses.dataclass(frozen=True)
class RBF(Features):
    """Gaussian bumps on a grid, scaled to sum to 1 (section 9.5.5)."""

    bins: int = 8  # Centres along each dimension.
    width: float = 0.5  # The standard deviation, as a share of the centres' spacing.

    def size(self, space: Space) -> int:
        """The centres."""
        return self.bins ** dimensions(space)

    def __call__(self, space: Space, obs: Array) -> Active:
        """A product of one bump for each dimension."""
        distance = coordinates(space, obs)[:, None] * (self.bins - 1) - jnp.arange(self.bins)
        return Active(None, _products(jax.nn.softmax(-0.5 * (distance / self.width) ** 2)))


class _Bounded(Features):
    """Features in [-1, 1], of which the first is the constant 1."""

    def squared_norm(self, space: Space) -> float:
        return self.size(space)

    def unit_weights(self, space: Space) -> Array:
        return jax.nn.one_hot(0, self.size(space), dtype=jnp.float32)


@dataclasses.dataclass(frozen=True)
class _Basis(_Bounded):
    """A function for each choice of 0 to `order` in each dimension."""

    order: int = 3

    def size(self, space: Space) -> int:
        return (self.order + 1) ** dimensions(space)


class Fourier(_Basis):
    """cos(π c·s) for whole-number vectors c (Konidaris et al., 2011; section 9.5.2)."""

    def __call__(self, space: Space, obs: Array) -> Active:
        """Orders c with its last element changing fastest."""
        multiples = np.indices([self.order + 1] * dimensions(space), np.float32)
        terms = zip(coordinates(space, obs), multiples, strict=True)
        half_turns = jnp.asarray(sum(position * c.ravel() for position, c in terms))
        return Active(None, jnp.cos(jnp.pi * half_turns))


class Polynomial(_Basis):
    """Products of powers of the coordinates, which are centred to [-1, 1] (section 9.5.1)."""

    def __call__(self, space: Space, obs: Array) -> Active:
        """Orders the powers with the last dimension's changing fastest."""
        centred = 2 * coordinates(space, obs) - 1
        return Active(None, _products(jnp.stack([centred**p for p in range(self.order + 1)], 1)))


@dataclasses.dataclass(frozen=True)
class Raw(_Bounded):
    """The constant 1, and the coordinates as they are: inputs for a regressor such as trees."""

    def size(self, space: Space) -> int:
        """One more than the dimensions."""
        return 1 + dimensions(space)

    def __call__(self, space: Space, obs: Array) -> Active:
        """The 1 comes first."""
        return Active(None, jnp.concatenate([jnp.ones(1, jnp.float32), coordinates(space, obs)]))


@dataclasses.dataclass(frozen=True)
class Lookup(Features):
    """Your own features for discrete states: row s of `matrix`, `[S, F]`."""

    matrix: Any

    def __post_init__(self) -> None:
        rows = np.atleast_2d(np.asarray(self.matrix, float)).tolist()
        object.__setattr__(self, "matrix", tuple(map(tuple, rows)))  # So that it is hashable.

    def size(self, space: Space) -> int:
        """The matrix's columns."""
        if not isinstance(space, Discrete) or space.n != len(self.matrix):
            raise InputError(f"the feature matrix has {len(self.matrix)} rows, for {space}")
        return len(self.matrix[0])

    def __call__(self, space: Space, obs: Array) -> Active:
        """The state's row."""
        return Active(None, take(np.array(self.matrix, np.float32), obs))

    def unit_weights(self, space: Space) -> Array:
        """The nearest that these features allow."""
        return jnp.float32(np.linalg.lstsq(np.array(self.matrix), np.ones(len(self.matrix)))[0])


def _products(factors: Array) -> Array:
    """Every product of one element from each row: `[D, K]` gives `[K ** D]`."""
    *_, product = itertools.accumulate(factors, lambda a, b: jnp.outer(a, b).ravel())
    return product
