"""A Gymnasium environment inside the compiled loop, which calls the host to step it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from rljax._xla import callbacks
from rljax._xla.arrays import put
from rljax.envs.adapters import Origin
from rljax.envs.adapters.pool import Cursor, Outcome, Pool
from rljax.settings import derived
from rljax.spaces import Space
from rljax.types import Environment, Step


class HostedState(NamedTuple):
    """All that it takes to play the episode again."""

    cursor: Array  # A `Cursor`, as uint32.
    actions: Array  # [max_steps, ...]


class GymnasiumEnv(Environment):
    """Each episode runs in a Python instance of its own, after a `reset` with a fresh seed.

    As in Gymnasium's disabled auto-reset mode, a step returns the episode's true last observation,
    and no step is spent on a reset.
    """

    max_steps = 10_000
    can_branch = False
    library = "gymnasium"

    pool: Pool = derived(static=True)
    origin: Origin = derived(static=True)
    recipe: tuple[str, ...] = struct.field(pytree_node=False, kw_only=True)

    @property
    def observation_space(self) -> Space:
        """Gymnasium's, counted from zero and flattened where need be."""
        return self.pool.observations.space

    @property
    def action_space(self) -> Space:
        """Gymnasium's, counted from zero."""
        return self.pool.actions.space

    def reset(self, key: Array) -> tuple[HostedState, Array]:
        """Starts an episode, with a seed that is drawn from `key`."""
        space = self.action_space
        actions = jnp.zeros((self.max_steps, *space.shape), space.dtype)
        blank = HostedState(jnp.zeros(len(Cursor._fields), jnp.uint32), actions)
        return self.reset_if(jnp.bool(True), key, blank)

    def reset_if(self, is_due: Array, key: Array, state: HostedState) -> tuple[HostedState, Array]:
        """Resets no instance in vain."""
        seed = jax.random.bits(key, (), jnp.uint32) >> 1
        # The cursor only makes this wait for the step that frees an instance.
        cursor, step = self._call(_reset, state.cursor, jnp.stack([seed, jnp.uint32(is_due)]))
        return state._replace(cursor=jnp.where(is_due, cursor, state.cursor)), step.obs

    def step(self, key: Array, state: HostedState, action: Array) -> tuple[HostedState, Step]:
        """Takes one action. The episode's seed decides its luck, and `key` does not."""
        time = Cursor(*state.cursor).time
        actions = put(state.actions, jnp.reshape(action, self.action_space.shape), time)
        cursor, step = self._call(_step, state.cursor, actions)
        return HostedState(cursor, actions), step

    def render(self, state: HostedState) -> Any:
        """Gymnasium's picture of the state that was reached last."""
        return self.pool.render(Cursor(*state.cursor.tolist()))

    def close(self) -> None:
        """Closes the instances."""
        self.pool.close()

    def _call(self, one: Callable[..., Outcome], cursor: Array, data: Array) -> tuple[Array, Step]:
        space = self.observation_space
        like = (
            jax.ShapeDtypeStruct(cursor.shape, jnp.uint32),
            jax.ShapeDtypeStruct(space.shape, space.dtype),
            jax.ShapeDtypeStruct((3,), jnp.float32),
        )
        each = functools.partial(_for_each, one, self.pool)
        cursor, obs, numbers = callbacks.call(each, like, cursor, data, vmap_method="broadcast_all")
        return cursor, Step(obs, numbers[0], numbers[1] > 0, numbers[2] > 0)


def _reset(pool: Pool, _cursor: Cursor, request: np.ndarray) -> Outcome:
    return pool.reset(*request.tolist())


def _step(pool: Pool, cursor: Cursor, actions: np.ndarray) -> Outcome:
    return pool.step(cursor, actions)


def _for_each(one: Callable[..., Outcome], pool: Pool, cursors: Any, data: Any) -> Any:
    """Calls `one` along the axes that `vmap` has added."""
    if cursors.ndim == 1:
        cursor, obs, *numbers = one(pool, Cursor(*cursors.tolist()), data)
        return np.array(cursor, np.uint32), obs, np.array(numbers, np.float32)
    batch, space = cursors.shape[:-1], pool.observations.space
    rows = cursors.reshape(-1, cursors.shape[-1]).tolist()
    data = data.reshape(len(rows), *data.shape[len(batch) :])
    outcomes = [one(pool, Cursor(*row), x) for row, x in zip(rows, data, strict=True)]
    return (
        np.array([outcome.cursor for outcome in outcomes], np.uint32).reshape(cursors.shape),
        np.array([outcome.obs for outcome in outcomes]).reshape(batch + space.shape),
        np.array([outcome[2:] for outcome in outcomes], np.float32).reshape(*batch, 3),
    )
