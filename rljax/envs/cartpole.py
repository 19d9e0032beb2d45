"""Balancing a pole on a cart (Barto, Sutton and Anderson, 1983), as Gymnasium's CartPole-v1."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from rljax.envs.timed import TimedEnvironment
from rljax.settings import POSITIVE, setting
from rljax.spaces import Box, Discrete


class CartPole(TimedEnvironment):
    """Observes position, velocity, angle and spin; pushes left or right; earns 1 a step."""

    max_steps = 500
    gravity: float = setting(9.8, "Gravity, in m/s².")
    cart_mass: float = setting(1.0, "The cart's mass, in kg.", POSITIVE)
    pole_mass: float = setting(0.1, "The pole's mass, in kg.", POSITIVE)
    half_length: float = setting(0.5, "Half the pole's length, in m.", POSITIVE)
    force: float = setting(10.0, "The strength of a push, in N.")
    dt: float = setting(0.02, "Seconds in a step.", POSITIVE)
    max_position: float = setting(2.4, "The distance at which the episode ends, in m.", POSITIVE)
    max_angle: float = setting(math.radians(12), "The angle at which it ends, in rad.", POSITIVE)

    @property
    def observation_space(self) -> Box:
        """Twice the limits, so that the final observation is inside too."""
        high = 2 * self.max_position, math.inf, 2 * self.max_angle, math.inf
        return Box(tuple(-bound for bound in high), high, (4,))

    @property
    def action_space(self) -> Discrete:
        """Left or right."""
        return Discrete(2)

    def start(self, key: Array) -> Array:
        """Nearly upright and nearly at rest."""
        # Our keys give up to four numbers from one hash, which XLA does not vectorize over a batch.
        # So it draws eight, which are vectorized, and keeps four.
        return jax.random.uniform(key, (8,), jnp.float32, -0.05, 0.05)[:4]

    def move(self, key: Array, world: Array, action: Array) -> tuple[Array, float, Array]:
        """One Euler step."""
        _, velocity, angle, spin = world
        sin, cos = jnp.sin(angle), jnp.cos(angle)
        mass, moment = self.cart_mass + self.pole_mass, self.pole_mass * self.half_length
        push = (jnp.where(action == 1, self.force, -self.force) + moment * spin**2 * sin) / mass
        inertia = self.half_length * (4 / 3 - self.pole_mass * cos**2 / mass)
        spin_rate = (self.gravity * sin - cos * push) / inertia
        acceleration = push - moment * spin_rate * cos / mass
        world = world + self.dt * jnp.stack([velocity, acceleration, spin, spin_rate])
        fell = (jnp.abs(world[0]) > self.max_position) | (jnp.abs(world[2]) > self.max_angle)
        return world, 1.0, fell
