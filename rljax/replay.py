"""Experience replay: a `[time, env]` ring of any pytree."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import struct


class Replay(struct.PyTreeNode):
    """The newest steps of each parallel environment. No operation's cost grows with capacity."""

    data: Any  # Every leaf is [capacity, env, ...].
    head: jax.Array  # The row that is written next.
    rows: jax.Array  # How many rows hold experience.

    @classmethod
    def empty(cls, item: Any, capacity: int, num_envs: int) -> Self:
        """Makes room for `capacity` time steps of `num_envs` items that are shaped like `item`."""
        data = jax.tree.map(lambda x: jnp.zeros((capacity, num_envs, *x.shape), x.dtype), item)
        return cls(data, head=jnp.int32(0), rows=jnp.int32(0))

    @property
    def shape(self) -> tuple[int, int]:
        """The capacity in time steps, and the number of environments."""
        return jax.tree.leaves(self.data)[0].shape[:2]

    def add(self, rollout: Any) -> Self:
        """Stores a `[time, env]` rollout over the oldest rows."""
        capacity, length = self.shape[0], len(jax.tree.leaves(rollout)[0])
        if length > capacity:
            raise ValueError(f"a rollout of {length} steps does not fit a replay of {capacity}")
        rows = (self.head + jnp.arange(length)) % capacity

        def write(stored: jax.Array, new: jax.Array) -> jax.Array:
            new = new.astype(stored.dtype)
            if length == 1:  # One row cannot wrap, and a slice is cheaper than a scatter.
                return jax.lax.dynamic_update_slice_in_dim(stored, new, self.head, 0)
            return stored.at[rows].set(new, unique_indices=True, mode="promise_in_bounds")

        return self.replace(
            data=jax.tree.map(write, self.data, rollout),
            head=(self.head + length) % capacity,
            rows=jnp.minimum(self.rows + length, capacity),
        )

    def sample(self, key: jax.Array, batch_size: int) -> Any:
        """Draws items uniformly, with replacement: `[batch_size, ...]`."""
        return self._read(_below(key, self.rows * self.shape[1], batch_size))

    def sample_windows(self, key: jax.Array, batch_size: int, length: int) -> Any:
        """Draws runs of consecutive steps of one environment: `[length, batch_size, ...]`.

        At least `length` rows must be stored. A window may span an episode's end, but never
        the write head.
        """
        capacity, num_envs = self.shape
        starts = _below(key, (self.rows - length + 1) * num_envs, batch_size)
        rows = self.head - self.rows + starts // num_envs + jnp.arange(length)[:, None]
        return self._read(rows % capacity * num_envs + starts % num_envs)

    def _read(self, index: jax.Array) -> Any:
        return jax.tree.map(
            lambda x: jax.lax.collapse(x, 0, 2).at[index].get(mode="promise_in_bounds"), self.data
        )


def _below(key: jax.Array, limit: jax.Array, count: int) -> jax.Array:
    """Integers in [0, limit). One draw each, where `randint` makes two; the bias is limit/2³²."""
    bits = jax.random.bits(key, (count,), jnp.uint32)
    return jax.lax.mulhi(bits, jnp.full_like(bits, limit)).astype(jnp.int32)
