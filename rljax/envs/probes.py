"""Tiny environments with known values. Each isolates one thing that an agent can get wrong."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.envs.timed import TimedEnvironment
from rljax.settings import POSITIVE, setting
from rljax.spaces import Box, Discrete


class _Probe(TimedEnvironment):
    """One observed number, starting at zero, and two actions."""

    @property
    def observation_space(self) -> Box:
        return Box(-jnp.inf, jnp.inf, (1,))

    @property
    def action_space(self) -> Discrete:
        return Discrete(2)

    def start(self, key: Array) -> Array:
        return jnp.zeros(1, jnp.float32)


class Delay(_Probe):
    """Tests discounting. Counts to `length`, then pays 1 and ends: Q(t) = γ^(length - 1 - t)."""

    length: int = setting(3, "Steps in an episode.", POSITIVE)

    def move(self, key: Array, world: Array, action: Array) -> tuple[Array, Array, Array]:
        """Counts, whatever the action."""
        arrived = world[0] + 1 >= self.length
        return world + 1, arrived, arrived


class Counter(_Probe):
    """Tests resets and statistics. Counts its steps, pays 1 for each, and is only truncated."""

    max_steps = 3

    def move(self, key: Array, world: Array, action: Array) -> tuple[Array, float, bool]:
        """Counts, whatever the action."""
        return world + 1, 1.0, False


class Endless(_Probe):
    """Tests bootstrapping at a time limit. Pays 1 a step in one state: Q = 1 / (1 - γ)."""

    max_steps = 3

    def move(self, key: Array, world: Array, action: Array) -> tuple[Array, float, bool]:
        """Stays, whatever the action."""
        return world, 1.0, False


class Match(_Probe):
    """Tests acting on observations. Shows 0 or 1, and ends: Q is 1 for that action, else -1."""

    def start(self, key: Array) -> Array:
        """Flips a coin."""
        return jax.random.bernoulli(key, shape=(1,)).astype(jnp.float32)

    def move(self, key: Array, world: Array, action: Array) -> tuple[Array, ArrayLike, bool]:
        """Pays for a match."""
        return world, jnp.where(action == world[0], 1.0, -1.0), True


class Recall(_Probe):
    """Tests memory. Shows -1 or 1, then zeros. The last action earns 1 if it is that sign, else -1.

    Action 0 stands for -1. Without memory, every policy's mean return is 0.
    """

    length: int = setting(8, "Steps in an episode.", POSITIVE)

    def start(self, key: Array) -> Array:
        """The cue, and the time."""
        return jnp.stack([jax.random.rademacher(key, (), jnp.float32), jnp.float32(0)])

    def move(self, key: Array, world: Array, action: Array) -> tuple[Array, Array, Array]:
        """Counts, and pays at the end."""
        cue, time = world
        is_last = time + 1 >= self.length
        return jnp.stack([cue, time + 1]), is_last * cue * (2 * action - 1), is_last

    def observe(self, world: Array) -> Array:
        """The cue, in the first step alone."""
        return jnp.where(world[1] == 0, world[:1], 0)
