"""Counting the visits to each entry of a table, for Monte Carlo methods."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from rljax._xla.arrays import put, take
from rljax.linear import weights
from rljax.linear.features import Active


class Visits(NamedTuple):
    """Every field is `[S, A]`."""

    number: Array
    latest: Array  # The step at which the last visit was counted.
    # For a sample average: how many returns' worth was only the estimate at a time limit.
    estimated: Array | None
    estimated_residue: Array | None

    @classmethod
    def empty(cls, table: Array, is_averaged: bool) -> Self:
        """No visits."""
        zeros, estimated = jnp.zeros_like(table, jnp.int32), jnp.zeros_like(table)
        return cls(zeros, zeros, *[estimated if is_averaged else None] * 2)

    def is_first(self, obs: Array, action: Array, now: Array) -> Array:
        """Whether the episode that ends `now` has no counted visit to this entry yet."""
        return take(self.latest, obs, action) != now

    def add(self, obs: Array, action: Array, now: Array, counts: Array, share: Array) -> Self:
        """Adds a visit if it `counts`. An estimate has the weight `share` in its return."""
        number, latest = take(self.number, obs, action), take(self.latest, obs, action)
        number = put(self.number, number + counts, obs, action)
        latest = put(self.latest, jnp.where(counts, now, latest), obs, action)
        if self.estimated is None or self.estimated_residue is None:
            return self._replace(number=number, latest=latest)
        x = Active(obs[None], jnp.ones(1, jnp.float32))
        tables = self.estimated, self.estimated_residue
        sums = weights.add_compensated(*tables, x, action, jnp.where(counts, share, 0))
        return type(self)(number, latest, *sums)

    def samples(self, obs: Array, action: Array) -> Array:
        """The returns so far. To count an estimate as one would hold the average near its start."""
        assert self.estimated is not None
        return jnp.maximum(take(self.number, obs, action) - take(self.estimated, obs, action), 1)
