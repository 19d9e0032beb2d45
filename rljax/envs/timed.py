"""The time limit, written once for every environment."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.types import Environment, PyTree, Step


class TimedState(NamedTuple):
    """An environment's own state, and the steps taken in this episode."""

    world: PyTree
    time: Array


class TimedEnvironment(Environment):
    """Builds `reset` and `step`, with truncation at `max_steps`, from the dynamics alone."""

    def start(self, key: Array) -> PyTree:
        """Draws the world in which an episode starts."""
        raise NotImplementedError

    def move(self, key: Array, world: PyTree, action: Array) -> tuple[PyTree, ArrayLike, ArrayLike]:
        """Returns the next world, the reward, and whether the episode terminated."""
        raise NotImplementedError

    def observe(self, world: PyTree) -> Array:
        """What the agent sees: by default, the whole world."""
        return world

    def reset(self, key: Array) -> tuple[TimedState, Array]:
        """Starts an episode, and returns its state and first observation."""
        world = self.start(key)
        return TimedState(world, jnp.int32(0)), self.observe(world)

    def step(self, key: Array, state: TimedState, action: ArrayLike) -> tuple[TimedState, Step]:
        """Takes one action. As in Gymnasium, the last step may both terminate and truncate."""
        world, reward, terminated = self.move(key, state.world, jnp.asarray(action))
        time = state.time + 1
        step = Step(
            obs=self.observe(world),
            reward=jnp.asarray(reward, jnp.float32),
            terminated=jnp.asarray(terminated, bool),
            truncated=time >= self.max_steps,
        )
        return TimedState(world, time), step
