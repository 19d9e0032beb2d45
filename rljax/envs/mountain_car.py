"""An underpowered car in a valley (Moore, 1990), as Gymnasium's two MountainCar tasks."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.envs.timed import TimedEnvironment
from rljax.settings import POSITIVE, setting
from rljax.spaces import Box, Discrete, Space

_LEFT_WALL, _RIGHT_WALL = -1.2, 0.6


class MountainCar(TimedEnvironment):
    """Observes position and velocity; drives left, coasts or drives right; each step costs 1."""

    max_steps = 200
    force: float = setting(0.001, "The engine's acceleration.")
    gravity: float = setting(0.0025, "The slope's greatest acceleration.")
    max_speed: float = setting(0.07, "The speed limit.", POSITIVE)
    goal: float = setting(0.5, "The position of the flag.")

    @property
    def observation_space(self) -> Box:
        """Position and velocity."""
        return Box((_LEFT_WALL, -self.max_speed), (_RIGHT_WALL, self.max_speed), (2,))

    @property
    def action_space(self) -> Space:
        """Left, coast or right."""
        return Discrete(3)

    def start(self, key: Array) -> Array:
        """At rest near the valley's floor."""
        return jnp.stack([jax.random.uniform(key, (), jnp.float32, -0.6, -0.4), jnp.float32(0)])

    def move(self, key: Array, world: Array, action: Array) -> tuple[Array, ArrayLike, Array]:
        """Drives at full throttle, or coasts."""
        world, arrived = self._drive(world, action - 1.0)
        return world, -1.0, arrived

    def _drive(self, world: Array, throttle: Array) -> tuple[Array, Array]:
        position, velocity = world
        velocity += throttle * self.force - self.gravity * jnp.cos(3 * position)
        velocity = velocity.clip(-self.max_speed, self.max_speed)
        position = (position + velocity).clip(_LEFT_WALL, _RIGHT_WALL)
        velocity = jnp.where((position <= _LEFT_WALL) & (velocity < 0), 0.0, velocity)
        return jnp.stack([position, velocity]), (position >= self.goal) & (velocity >= 0)


class MountainCarContinuous(MountainCar):
    """The same valley with a throttle: the flag pays 100, and each step costs 0.1 × action²."""

    max_steps = 999
    force: float = setting(0.0015, "The engine's acceleration at full throttle.")
    goal: float = setting(0.45, "The position of the flag.")

    @property
    def action_space(self) -> Box:
        """The throttle."""
        return Box(-1.0, 1.0, (1,))

    def move(self, key: Array, world: Array, action: Array) -> tuple[Array, Array, Array]:
        """As in Gymnasium, the throttle is clipped but its cost is not."""
        throttle = action.reshape(())
        world, arrived = self._drive(world, throttle.clip(-1, 1))
        return world, 100.0 * arrived - 0.1 * throttle**2, arrived
