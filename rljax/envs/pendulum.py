"""Swinging a pendulum up and holding it there, as Gymnasium's Pendulum-v1."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.numpy import cos, sin

from rljax.envs.angles import wrap
from rljax.envs.timed import TimedEnvironment
from rljax.settings import POSITIVE, setting
from rljax.spaces import Box


class Pendulum(TimedEnvironment):
    """Applies a torque, and pays for angle, spin and effort. It never terminates."""

    max_steps = 200
    gravity: float = setting(10.0, "Gravity, in m/s².")
    mass: float = setting(1.0, "The rod's mass, in kg.", POSITIVE)
    length: float = setting(1.0, "The rod's length, in m.", POSITIVE)
    max_torque: float = setting(2.0, "The motor's limit, in N·m.", POSITIVE)
    max_speed: float = setting(8.0, "The limit on spin, in rad/s.", POSITIVE)
    dt: float = setting(0.05, "Seconds in a step.", POSITIVE)

    @property
    def observation_space(self) -> Box:
        """The angle's cosine and sine, and the spin."""
        return Box((-1.0, -1.0, -self.max_speed), (1.0, 1.0, self.max_speed), (3,))

    @property
    def action_space(self) -> Box:
        """The torque."""
        return Box(-self.max_torque, self.max_torque, (1,))

    def start(self, key: Array) -> Array:
        """Any angle from upright, and a small spin."""
        high = jnp.array([jnp.pi, 1.0], jnp.float32)
        return jax.random.uniform(key, (2,), jnp.float32, -high, high)

    def move(self, key: Array, world: Array, action: Array) -> tuple[Array, Array, bool]:
        """One semi-implicit Euler step."""
        angle, spin = world
        torque = action.reshape(()).clip(-self.max_torque, self.max_torque)
        cost = wrap(angle) ** 2 + 0.1 * spin**2 + 0.001 * torque**2
        pull = 1.5 * self.gravity / self.length * sin(angle)
        spin += (pull + 3 * torque / (self.mass * self.length**2)) * self.dt
        spin = spin.clip(-self.max_speed, self.max_speed)
        return jnp.stack([angle + spin * self.dt, spin]), -cost, False

    def observe(self, world: Array) -> Array:
        """The angle as its cosine and sine."""
        angle, spin = world
        place = jnp.arange(3)  # XLA would not vectorize a stack of these.
        return jnp.where(place == 0, cos(angle), jnp.where(place == 1, sin(angle), spin))
