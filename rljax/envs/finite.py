"""A finite MDP as an environment."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from jax.typing import ArrayLike

from rljax import keys
from rljax._xla.arrays import take
from rljax.envs.timed import TimedEnvironment
from rljax.mdp.table import Table
from rljax.settings import NON_NEGATIVE, derived, setting
from rljax.spaces import Discrete


class FiniteEnvironment(TimedEnvironment):
    """Samples from the `table` that `tabulate` builds. The observation is the state's number.

    A subclass's fields are static, and changing one builds the table anew.
    """

    table: Table = derived()
    _tabulated: Any = derived(static=True)

    def __post_init__(self) -> None:
        # JAX also calls this, with tracers for the table, whenever it rebuilds the pytree.
        own = dataclasses.fields(self)[len(dataclasses.fields(FiniteEnvironment)) :]
        parameters = tuple(getattr(self, field.name) for field in own)
        if parameters != self._tabulated:
            object.__setattr__(self, "table", self.tabulate())
            object.__setattr__(self, "_tabulated", parameters)

    def tabulate(self) -> Table:
        """Lists every outcome of every action."""
        raise NotImplementedError

    def tabulated_again(self) -> Self:
        """A copy whose table is built anew."""
        return self.replace(_tabulated=None)

    @property
    def observation_space(self) -> Discrete:
        """The states."""
        return Discrete(self.table.shape[0], grid=self.table.grid)

    @property
    def action_space(self) -> Discrete:
        """The actions, of which `action_mask` may forbid some."""
        return Discrete(self.table.shape[1])

    def action_mask(self, obs: Array) -> Array | None:
        """The actions allowed in one state."""
        return None if self.table.all_allowed else take(self.table.allowed, obs)

    def start(self, key: Array) -> Array:
        """Draws a start state."""
        starts, thresholds = self.table.starts, self.table.start_threshold
        if thresholds is None:
            return take(starts, keys.below(key, len(starts)))
        return take(starts, _draw(key, thresholds, 0, len(starts) - 1, len(starts)))

    def move(self, key: Array, world: Array, action: Array) -> tuple[Array, Array, Array]:
        """Draws an outcome. A forbidden action stays in place, for no reward."""
        table = self.table
        row = world * table.shape[1] + action
        if table.most_outcomes > 1:
            first, last = take(table.first, row), take(table.first, row + 1) - 1
            row = _draw(key, table.threshold, first, last, table.most_outcomes)
        return take(table.next_state, row), take(table.reward, row), take(table.terminated, row)


class FiniteMDP(FiniteEnvironment):
    """The environment of a ready-made table, such as `rljax.mdp.from_dense` returns."""

    source: Table = struct.field(pytree_node=False, repr=False, kw_only=True)
    terminal_states: tuple[int, ...] = setting(
        (), "More states whose entry ends the episode.", NON_NEGATIVE, static=True
    )
    start_state: int | None = setting(
        None, "The one state in which episodes start.", NON_NEGATIVE, static=True
    )

    def tabulate(self) -> Table:
        """The source, with any ends and start of this environment's own."""
        if self.terminal_states or self.start_state is not None:
            return self.source.with_ends(self.terminal_states, self.start_state)
        return self.source


def _draw(key: Array, thresholds: ArrayLike, first: ArrayLike, last: ArrayLike, most: int) -> Array:
    """Bisects for the first of at most `most` rows whose threshold is above a random number."""
    bits, low, high = jax.random.bits(key, (), jnp.uint32), jnp.int32(first), jnp.int32(last)
    for _ in range((most - 1).bit_length()):
        middle = low + ((high - low) >> 1)
        above = (take(thresholds, middle) > bits) | (middle == high)
        low, high = jnp.where(above, low, middle + 1), jnp.where(above, middle, high)
    return low
