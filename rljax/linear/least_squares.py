"""The TD fixed point of a batch, in closed form (Bradtke and Barto, 1996)."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax._xla.arrays import kept_apart
from rljax.linear.features import Active
from rljax.parts import sums

_MOST_TERMS = 2**15  # Of one plain float32 sum, whose error grows with their number.
_LEAST_RIDGE = 2.0**-22  # As a share of A's diagonal: a few units in its last place.


class Equations(NamedTuple):
    """A w = b, where A = Σ weight x (x - γ x')ᵀ and b = Σ weight r x."""

    a: Array  # [F, F]
    b: Array  # [F]

    @classmethod
    def empty(cls, size: int) -> Self:
        """The sums over no transitions of `size` features."""
        return cls(jnp.zeros((size, size), jnp.float32), jnp.zeros(size, jnp.float32))

    @classmethod
    def of_batch(
        cls, size: int, x_tm1: Active, r_t: Array, discount_t: Array, x_t: Active, weight: Array
    ) -> Self:
        """Sums over N transitions of `size` features. Each argument leads with `[N]`."""
        batch = x_tm1, r_t, discount_t, x_t, weight
        if len(r_t) <= _MOST_TERMS:
            return cls._of_part(size, *batch)
        count = -(-len(r_t) // _MOST_TERMS)

        def in_parts(x: Array) -> Array:  # The padding has no weight.
            padded = jnp.pad(x, [(0, -len(x) % count)] + [(0, 0)] * (x.ndim - 1))
            return padded.reshape(count, -1, *x.shape[1:])

        def add(carry: tuple[Self, Self], part: tuple) -> tuple[tuple[Self, Self], None]:
            return carry[0].plus(carry[1], cls._of_part(size, *part)), None

        return jax.lax.scan(add, (cls.empty(size),) * 2, jax.tree.map(in_parts, batch))[0][0]

    def plus(self, residue: Self, more: Self) -> tuple[Self, Self]:
        """Adds more transitions' sums. Returns the totals, and what rounding has left out."""
        a, a_residue = sums.add(self.a, residue.a, more.a)
        b, b_residue = sums.add(self.b, residue.b, more.b)
        return type(self)(a, b), type(self)(a_residue, b_residue)

    @classmethod
    def _of_part(
        cls, size: int, x_tm1: Active, r_t: Array, discount_t: Array, x_t: Active, weight: Array
    ) -> Self:
        left, discount = x_tm1.times(weight[:, None]), discount_t[:, None]
        if left.indices is None:
            a = jnp.matmul(left.values.T, x_tm1.plus(x_t, -discount).values, precision="highest")
            return cls(a, jnp.matmul(r_t, left.values, precision="highest"))

        def summed(rows: Array, right: Any) -> Array:
            products = left.values[:, :, None] * right.values[:, None]
            zeros = jnp.zeros((size, size), jnp.float32)
            total = zeros.at[rows[:, :, None], right.indices[:, None]].add(products)
            return kept_apart(total)

        # Adding -γ to a large float32 sum would round the 1 - γ away. So that part has a sum of
        # its own, and the barrier stops XLA from merging the sums again.
        rights = x_tm1.plus(x_t, jnp.float32(-1)), x_t.times(1 - discount)
        b = jnp.zeros(size, jnp.float32).at[left.indices].add(r_t[:, None] * left.values)
        a = summed(left.indices, rights[0]) + summed(left.indices, rights[1])
        return cls(a, kept_apart(b))

    def solve(self, ridge: ArrayLike) -> Array:
        """The weights, `[F]`. `ridge` is added to A's diagonal, and keeps unseen features at 0."""
        # Large sums would round the ridge away, and features that repeat then make A singular.
        ridges = jnp.maximum(ridge, _LEAST_RIDGE * abs(self.a.diagonal()))
        return jnp.linalg.solve(self.a + jnp.diag(ridges.astype(self.a.dtype)), self.b)


def for_actions(x: Active, action: Array, num_actions: int) -> Active:
    """A batch's features of state and action, in the order of flattened `[F, A]` weights."""
    if x.indices is not None:
        return x._replace(indices=x.indices * num_actions + action[:, None])
    chosen = action[:, None, None] == jnp.arange(num_actions)
    return Active(None, (x.values[:, :, None] * chosen).reshape(len(action), -1))
