"""Eligibility traces (Sutton and Barto, 2018, chapter 12).

With many sparse features, a trace also lists its non-zero entries, and a step visits only those.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax._xla.arrays import computed_once, for_each, put, take
from rljax.linear import weights
from rljax.linear.features import Active

MOST_WEIGHTS_TO_SWEEP = 1024  # Up to here, passing over every weight is faster than a list.
_NEGLIGIBLE = 1e-5  # An entry this small leaves the list.


class Trace(NamedTuple):
    """How much of a TD error each weight receives."""

    z: Array  # [F, A]
    listed: Array | None  # [F * A + 1]; the first `size` are flat indices into z.
    size: Array

    @classmethod
    def empty(cls, shape: tuple[int, ...], x: Active) -> Self:
        """A zero trace for features that are like `x`."""
        z = jnp.zeros(shape, jnp.float32)
        is_listed = x.indices is not None and z.size > MOST_WEIGHTS_TO_SWEEP
        return cls(z, jnp.zeros(z.size + 1, jnp.int32) if is_listed else None, jnp.int32(0))

    def dot(self, x: Active, action: ArrayLike) -> Array:
        """z·x, over one action's entries."""
        return computed_once((self._at(x, action) * x.values).sum())

    def mark(self, x: Active, action: ArrayLike, replace: bool) -> Self:
        """Adds x to one action's entries or, to `replace` those of sparse features, sets them."""
        if replace and x.indices is not None:
            x = x._replace(values=x.values - self._at(x, action))
        return self.add(x, action)

    def add(self, x: Active, action: ArrayLike, step: ArrayLike = 1.0) -> Self:
        """Adds `step * x` to one action's entries. Call `apply` before the next `add`."""
        if self.listed is None or x.indices is None:
            return self._replace(z=weights.add(self.z, x, action, step))
        indices, amounts = x.indices, step * x.values

        def add_one(position: Array, trace: Self) -> Self:
            z, listed, size = trace
            assert listed is not None
            feature = take(indices, position)
            old = take(z, feature, action)
            listed = put(listed, feature * z.shape[1] + action, size)
            z = put(z, old + take(amounts, position), feature, action)
            return trace._replace(z=z, listed=listed, size=size + (old == 0))

        return jax.lax.fori_loop(0, len(indices), add_one, self)

    def apply(self, params: Array, step: Array, decay: Array) -> tuple[Array, Self]:
        """Adds `step * z` to the weights, and then multiplies z by `decay`."""
        if self.listed is None:
            return params + step * self.z, self._replace(z=decay * self.z)
        width = jnp.int32(params.shape[1])

        def visit(position: Array, is_real: Array, carry: tuple) -> tuple:
            params, z, listed, kept = carry
            index = take(listed, position)
            entry = [jax.lax.div(index, width), jax.lax.rem(index, width)]
            old = take(z, *entry)
            params = put(params, take(params, *entry) + jnp.where(is_real, step * old, 0), *entry)
            stays = abs(decay * old) > _NEGLIGIBLE
            z = put(z, jnp.where(is_real, jnp.where(stays, decay * old, 0), old), *entry)
            return params, z, put(listed, index, kept), kept + (is_real & stays)

        start = params, self.z, self.listed, jnp.int32(0)
        params, z, listed, size = for_each(self.size, visit, start)
        return params, self._replace(z=z, listed=listed, size=size)

    def cut_short(self, is_lost: Array) -> Self:
        """Clears the trace of an episode that was abandoned."""
        return self._replace(z=self.z * ~is_lost[0], size=self.size * ~is_lost[0])

    def _at(self, x: Active, action: ArrayLike) -> Array:
        return take(weights.rows(self.z, x).T, action)
