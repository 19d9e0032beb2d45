"""The TD fixed point of a batch, in closed form (Bradtke and Barto, 1996)."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.linear.features import Active


class Equations(NamedTuple):
    """A w = b, where A = Σ weight x (x - γ x')ᵀ and b = Σ weight r x."""

    a: Array  # [F, F]
    b: Array  # [F]

    @classmethod
    def of_batch(
        cls, size: int, x_tm1: Active, r_t: Array, discount_t: Array, x_t: Active, weight: Array
    ) -> Self:
        """Sums over N transitions of `size` features. Each argument leads with `[N]`."""
        left, right = x_tm1.times(weight[:, None]), x_tm1.plus(x_t, -discount_t[:, None])
        if left.indices is None or right.indices is None:
            a = jnp.matmul(left.values.T, right.values, precision="highest")
            return cls(a, (r_t[:, None] * left.values).sum(0))
        products = left.values[:, :, None] * right.values[:, None]
        a, b = jnp.zeros((size, size), jnp.float32), jnp.zeros(size, jnp.float32)
        return cls(
            a.at[left.indices[:, :, None], right.indices[:, None]].add(products),
            b.at[left.indices].add(r_t[:, None] * left.values),
        )

    def solve(self, ridge: ArrayLike) -> Array:
        """The weights, `[F]`. `ridge` is added to A's diagonal, and keeps unseen features at 0."""
        return jnp.linalg.solve(self.a + ridge * jnp.eye(len(self.b), dtype=self.a.dtype), self.b)


def for_actions(x: Active, action: Array, num_actions: int) -> Active:
    """A batch's features of state and action, in the order of flattened `[F, A]` weights."""
    if x.indices is not None:
        return x._replace(indices=x.indices * num_actions + action[:, None])
    chosen = action[:, None, None] == jnp.arange(num_actions)
    return Active(None, (x.values[:, :, None] * chosen).reshape(len(action), -1))
