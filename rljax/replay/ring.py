"""A `[time, env]` ring of any pytree."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import struct

from rljax import keys, trees
from rljax.errors import InputError
from rljax.settings import INT32_MAX
from rljax.system import ram
from rljax.types import Environment, blank_transition


class Replay(struct.PyTreeNode):
    """The newest steps of each parallel environment. No operation's cost grows with capacity.

    A slot is an item's number, which it keeps until it is overwritten.
    """

    data: Any  # Every leaf is [capacity, env, ...].
    head: jax.Array  # The row that is written next.
    rows: jax.Array  # How many rows hold experience.

    @classmethod
    def empty(cls, item: Any, capacity: int, num_envs: int) -> Self:
        """Makes room for `capacity` time steps of `num_envs` items that are shaped like `item`."""
        data = jax.tree.map(lambda x: jnp.zeros((capacity, num_envs, *x.shape), x.dtype), item)
        return cls(data, head=jnp.int32(0), rows=jnp.int32(0))

    @classmethod
    def of_transitions(cls, env: Environment, buffer_size: int, num_envs: int) -> Self:
        """Makes room for `buffer_size` of an environment's transitions."""
        return cls.empty(blank_transition(env), cls.rows_for(buffer_size, num_envs), num_envs)

    @staticmethod
    def rows_for(buffer_size: int, num_envs: int) -> int:
        """The capacity, in time steps, that holds `buffer_size` items."""
        return -(-buffer_size // num_envs)

    @staticmethod
    def check_room(
        buffer_size: int, env: Environment, rollout_size: int, batch_size: int = 0
    ) -> None:
        """Refuses a buffer that is too small for a rollout or a batch, or too large to index."""
        if buffer_size > INT32_MAX:
            item = jax.eval_shape(blank_transition, env)
            raise InputError(
                f"a buffer_size of {buffer_size:,} needs "
                f"{ram.spell(buffer_size * ram.taken_by(item))}, and the limit is "
                f"{INT32_MAX:,} transitions"
            )
        for name, size in ("batch_size", batch_size), ("num_envs × rollout_length", rollout_size):
            if size > buffer_size:
                raise InputError(f"{name} ({size}) is larger than buffer_size ({buffer_size})")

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

    def cut_short(self, is_lost: jax.Array) -> Self:
        """Ends some environments' episodes, `[env]`, at their newest step, as a time limit does."""
        names = [x for x in ("truncated", "done") if x in getattr(self.data, "_fields", ())]
        ends = {name: getattr(self.data, name).at[self.head - 1].max(is_lost) for name in names}
        return self.replace(data=self.data._replace(**ends)) if ends else self

    def everything(self) -> tuple[Any, jax.Array]:
        """Every slot, `[capacity * env, ...]`, and whether each holds experience yet."""
        capacity, num_envs = self.shape
        items = trees.flatten_rows(self.data)
        return items, jnp.arange(capacity * num_envs) < self.rows * num_envs

    def draw(self, key: jax.Array, batch_size: int, before: int = 0, after: int = 0) -> jax.Array:
        """Draws slots uniformly, with replacement, `[batch_size]`.

        Each has at least `before` earlier and `after` later steps of its environment stored, so a
        window of that reach never crosses the write head. There must be such a slot.
        """
        num_envs = self.shape[1]
        offsets = keys.below(key, (self.rows - before - after) * num_envs, (batch_size,))
        return self.shift(offsets, self.head - self.rows + before)

    def slots(self, positions: jax.Array) -> jax.Array:
        """The slots, `[..., env]`, of the rows that lie so many steps after the oldest."""
        return self.shift(jnp.arange(self.shape[1]), self.head - self.rows + positions[..., None])

    def shift(self, slots: jax.Array, steps: jax.typing.ArrayLike) -> jax.Array:
        """The slots that lie `steps` later in the same environments."""
        capacity, num_envs = self.shape
        return (slots + steps * num_envs) % (capacity * num_envs)

    def read(self, slots: jax.Array) -> Any:
        """The items in `slots`, whose axes lead each leaf."""
        return jax.tree.map(
            lambda x: jax.lax.collapse(x, 0, 2).at[slots].get(mode="promise_in_bounds"), self.data
        )
