"""Running statistics that bring observations and rewards to a scale of about one."""

import math
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.parts import sums

_LIMIT, _LEAST_VARIANCE = 10.0, 1e-8
_PIXEL_LIMIT = 100.0  # A small ball on a still background is tens of deviations from the mean.
_FINEST_SHARE = 1e-5  # A float32 cannot resolve a spread that is much less of its mean.


class Moments(NamedTuple):
    """The mean and variance of everything seen so far: 0 and 1 before anything is."""

    count: Array  # type: ignore[assignment]
    mean: Array
    variance: Array
    # What rounding has left out of each. In a long run, a batch changes them by less than that.
    count_residue: Array
    mean_residue: Array
    variance_residue: Array

    @classmethod
    def empty(cls, shape: tuple[int, ...] = ()) -> Self:
        """The statistics of no items of this shape."""
        zero, zeros = jnp.float32(0), jnp.zeros(shape, jnp.float32)
        return cls(zero, zeros, zeros + 1, zero, zeros, zeros)

    def add(self, items: Array) -> Self:
        """Counts in items with any batch axes, by the pairwise rule of Chan et al. (1979)."""
        size = math.prod(items.shape[: items.ndim - self.mean.ndim])
        offsets = items.reshape(size, *self.mean.shape) - self.mean  # These sum with less rounding.
        count, count_residue = sums.add(self.count, self.count_residue, size)
        share, shift = size / count, offsets.mean(0) - self.mean_residue
        mean, mean_residue = sums.add(self.mean, self.mean_residue, share * shift)
        variance = jnp.where(self.count > 0, self.variance, 0)
        change = share * (offsets.var(0) + (1 - share) * shift**2 - variance)
        variance, variance_residue = sums.add(variance, self.variance_residue, change)
        return type(self)(count, mean, variance, count_residue, mean_residue, variance_residue)

    @property
    def size(self) -> Array:
        """The root mean square, or 1 if every item was zero."""
        square = self.variance + self.mean**2
        return jnp.sqrt(jnp.where(square > 0, square, 1))

    def standardize(self, x: Array) -> Array:
        """How many standard deviations `x` is from the mean."""
        return (x - self.mean) * jax.lax.rsqrt(self.variance + _LEAST_VARIANCE)

    def unstandardize(self, x: Array) -> Array:
        """The inverse of `standardize`."""
        return self.mean + x * jnp.sqrt(self.variance + _LEAST_VARIANCE)

    def normalize(self, x: Array) -> Array:
        """Standardizes, and clips to ±10."""
        return jnp.clip(self.standardize(x), -_LIMIT, _LIMIT)

    def normalize_freely(self, x: Array) -> Array:
        """As `normalize`, in any units. Pixels share a deviation, or rare ones would loom large."""
        variance = self.variance + jnp.square(_FINEST_SHARE * self.mean)
        if self.mean.ndim == 3:
            scale = jax.lax.rsqrt(jnp.where(variance.mean() > 0, variance.mean(), 1))
            return jnp.clip((x - self.mean) * scale, -_PIXEL_LIMIT, _PIXEL_LIMIT)
        return jnp.clip((x - self.mean) * jax.lax.rsqrt(variance + 1e-30), -_LIMIT, _LIMIT)


class RewardSize(NamedTuple):
    """The root mean square of the rewards that were not zero: the unit in which values are learned.

    It is exactly 1 where every reward is 0 or ±1, and before any reward.
    """

    count: Array  # type: ignore[assignment]
    mean_square: Array

    @classmethod
    def empty(cls) -> Self:
        """Before any reward."""
        return cls(jnp.float32(0), jnp.float32(1))

    def add(self, rewards: Array) -> Self:
        """Counts in rewards with any batch axes."""
        is_paid, known = rewards != 0, jnp.where(self.count > 0, self.mean_square, 0)
        count = self.count + is_paid.sum(dtype=jnp.float32)
        change = jnp.where(is_paid, jnp.square(rewards) - known, 0).sum() / jnp.maximum(count, 1)
        return type(self)(count, jnp.float32(jnp.where(count > 0, known + change, 1)))


class RewardScale(NamedTuple):
    """Scales rewards by the size of their discounted sums, after Engstrom et al. (2020).

    The size is the root mean square, since a deviation may be zero. Rewards are neither shifted
    nor clipped, as either could change the best policy.
    """

    sums: Array  # [env], over each episode so far.
    moments: Moments

    @classmethod
    def empty(cls, num_envs: int) -> Self:
        """The scale before any reward."""
        return cls(jnp.zeros(num_envs, jnp.float32), Moments.empty())

    def add(self, reward: Array, done: Array, gamma: ArrayLike) -> Self:
        """Counts in a `[time, env]` rollout."""

        def step(total: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
            total = gamma * total + row[0]
            return jnp.where(row[1], 0, total), total

        total, history = jax.lax.scan(step, self.sums, (reward, done))
        return type(self)(total, self.moments.add(history))

    def normalize(self, reward: Array) -> Array:
        """Scales rewards that `add` has already counted in."""
        return reward / self.moments.size
