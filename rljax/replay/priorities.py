"""Drawing slots in proportion to their priorities (Schaul et al., 2016)."""

from typing import Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from rljax import keys

CHILDREN = 16  # Of each node. Checkpoints hold trees of this width.


def blank_tree(size: int) -> tuple[Array, ...]:
    """Zeros for a tree over `size` entries: its levels, `[parents, CHILDREN]`, the leaves first."""
    levels: list[Array] = []
    while not levels or size > 1:
        size = -(-size // CHILDREN)
        levels.append(jnp.zeros((size, CHILDREN), jnp.float32))
    return tuple(levels)


class Priorities(struct.PyTreeNode):
    """A tree of sums. An operation's cost grows with the logarithm of the number of slots.

    A sum is worked out anew from its children whenever one changes, so rounding never builds up.
    """

    levels: tuple[Array, ...]  # The leaves first. Each is [parents, children].
    maximum: Array  # The highest priority so far, which a new item should get.

    @classmethod
    def empty(cls, size: int) -> Self:
        """Makes `size` slots of priority zero."""
        return cls(blank_tree(size), jnp.float32(1))

    def set(self, slots: Array, priorities: ArrayLike) -> Self:
        """Changes the priorities of `slots`, `[B]`. A repeated slot gets one of its values."""
        levels, index, values = [], slots, priorities
        for level in self.levels:
            index, child = index // CHILDREN, index % CHILDREN
            levels.append(level.at[index, child].set(values, mode="promise_in_bounds"))
            values = _rows(levels[-1], index).sum(1)
        maximum = jnp.maximum(self.maximum, jnp.max(priorities))
        return self.replace(levels=tuple(levels), maximum=maximum)

    def draw(self, key: Array, batch_size: int) -> tuple[Array, Array]:
        """Draws slots with replacement, never one of priority zero, and gives their priorities."""
        index = jnp.zeros(batch_size, jnp.int32)
        level_keys = jax.random.split(key, len(self.levels))
        for level, level_key in zip(reversed(self.levels), level_keys, strict=True):
            index = index * CHILDREN + keys.draw(level_key, _rows(level, index))
        return index, _rows(self.levels[0].ravel(), index)


def _rows(level: Array, index: Array) -> Array:
    return level.at[index].get(mode="promise_in_bounds")
