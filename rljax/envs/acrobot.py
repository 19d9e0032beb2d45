"""Swinging up a two-link arm (Sutton, 1996), as Gymnasium's Acrobot-v1."""

import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.numpy import cos, sin

from rljax.envs.angles import wrap
from rljax.envs.timed import TimedEnvironment
from rljax.settings import POSITIVE, setting
from rljax.spaces import Box, Discrete

_MAX_SPINS = 4 * math.pi, 9 * math.pi


class Acrobot(TimedEnvironment):
    """Twists the elbow until the tip is a link's length above the shoulder; each step costs 1."""

    max_steps = 500
    gravity: float = setting(9.8, "Gravity, in m/s².")
    link_mass: float = setting(1.0, "Each link's mass, in kg.", POSITIVE)
    link_length: float = setting(1.0, "Each link's length, in m.", POSITIVE)
    link_inertia: float = setting(1.0, "Each link's moment of inertia, in kg·m².", POSITIVE)
    torque: float = setting(1.0, "The strength of the elbow, in N·m.")
    dt: float = setting(0.2, "Seconds in a step.", POSITIVE)

    @property
    def observation_space(self) -> Box:
        """The cosine and sine of each joint's angle, then both spins."""
        high = 1.0, 1.0, 1.0, 1.0, *_MAX_SPINS
        return Box(tuple(-bound for bound in high), high, (6,))

    @property
    def action_space(self) -> Discrete:
        """Negative, zero or positive torque."""
        return Discrete(3)

    def start(self, key: Array) -> Array:
        """Hanging nearly still: both angles, then both spins."""
        return jax.random.uniform(key, (4,), jnp.float32, -0.1, 0.1)

    def move(self, key: Array, world: Array, action: Array) -> tuple[Array, Array, Array]:
        """One fourth-order Runge-Kutta step."""
        torque = (action - 1.0) * self.torque
        k1 = self._rates(world, torque)
        k2 = self._rates(world + self.dt / 2 * k1, torque)
        k3 = self._rates(world + self.dt / 2 * k2, torque)
        k4 = self._rates(world + self.dt * k3, torque)
        world = world + self.dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        angles, limit = wrap(world[:2]), jnp.array(_MAX_SPINS, world.dtype)
        raised = -cos(angles[0]) - cos(angles.sum()) > 1
        return jnp.concatenate([angles, world[2:].clip(-limit, limit)]), raised - 1.0, raised

    def observe(self, world: Array) -> Array:
        """Angles as cosines and sines."""
        shoulder, elbow, *spins = world
        return jnp.stack([cos(shoulder), sin(shoulder), cos(elbow), sin(elbow), *spins])

    def _rates(self, world: Array, torque: Array) -> Array:
        """The equations of motion in Sutton and Barto (1998), section 11.3."""
        shoulder, elbow, shoulder_spin, elbow_spin = world
        mass, length, centre = self.link_mass, self.link_length, self.link_length / 2
        coupling = mass * length * centre
        inertia = mass * centre**2 + self.link_inertia
        d1 = 2 * inertia + mass * length**2 + 2 * coupling * cos(elbow)
        d2 = inertia + coupling * cos(elbow)
        swing = coupling * sin(elbow)
        phi2 = mass * centre * self.gravity * sin(shoulder + elbow)
        phi1 = (
            mass * (centre + length) * self.gravity * sin(shoulder)
            - swing * elbow_spin * (elbow_spin + 2 * shoulder_spin)
            + phi2
        )
        net_torque = torque + d2 / d1 * phi1 - swing * shoulder_spin**2 - phi2
        elbow_rate = net_torque / (inertia - d2**2 / d1)
        shoulder_rate = -(d2 * elbow_rate + phi1) / d1
        return jnp.stack([shoulder_spin, elbow_spin, shoulder_rate, elbow_rate])
