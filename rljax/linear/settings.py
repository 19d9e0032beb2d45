"""The settings that the tabular and linear agents share."""

import dataclasses
import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rljax.errors import InputError
from rljax.linear import features as kinds
from rljax.linear import scales
from rljax.linear.features import Features
from rljax.linear.values import Values
from rljax.parts.schedules import NO_DECAY, RateSettings, learning_rate
from rljax.parts.views import observed, seen_by
from rljax.replay import Replay
from rljax.settings import CAPACITY, INT32_MAX, NON_NEGATIVE, POSITIVE, UNIT, setting
from rljax.spaces import Discrete
from rljax.types import Agent, Context, Environment, PyTree, count_actions

FEATURES = {
    "one_hot": kinds.OneHot,
    "aggregation": kinds.Aggregation,
    "tiles": kinds.TileCoding,
    "fourier": kinds.Fourier,
    "rbf": kinds.RBF,
    "polynomial": kinds.Polynomial,
    "raw": kinds.Raw,
}
_MOST_SOLVED = 10_000  # Solving takes the square of the weights in memory, and their cube in time.


def _options(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind) if field.init]


class FeatureSettings(Agent):
    """Values as `features(obs) @ weights`. With one-hot features, the weights are a table."""

    gamma: float = setting(0.99, "The discount factor.", UNIT)
    features: str | Features = setting("one_hot", "What values are linear in.", choices=FEATURES)
    bins: int = setting(8, "Cells, tiles or RBF centres along a dimension.", POSITIVE, static=True)
    num_tilings: int = setting(8, "Shifted grids of tiles.", POSITIVE, static=True)
    order: int = setting(3, "The highest Fourier frequency or power.", POSITIVE, static=True)
    observation_scales: str = setting(
        "auto",
        "CENTRE:WIDTH,… squashes each observed number by a sigmoid, and a width of 0 leaves it to "
        "its bounds, as bounds does for all. auto measures them in random play.",
        static=True,
    )

    takes_pytrees = False

    def observation_frame(self, env: Environment) -> np.ndarray | None:
        """The numbers in `observation_scales`."""
        return scales.parse(self.observation_scales, env)

    @property
    def basis(self) -> Features:
        """The features as an object."""
        if not isinstance(self.features, str):
            return self.features
        kind = FEATURES[self.features]
        return kind(**{name: getattr(self, name) for name in _options(kind) if hasattr(self, name)})

    def weights_shape(self, env: Environment) -> tuple[int, int]:
        """The number of features, and of values for each observation."""
        return self.basis.size(env.observation_space), count_actions(self, env)

    def values(self, env: Environment, params: PyTree, obs: Array) -> Array:
        """The estimates at one observation: `[A]`, or `[1]` for a state value."""
        return Values(self.basis, env, params)(obs)

    def q_values(self, env: Environment, params: PyTree, obs: PyTree) -> Array:
        """The estimates at a batch of observations: `[B, A]`, or `[B, 1]` for state values."""
        view, obs = seen_by(self, env), jnp.asarray(obs) if isinstance(obs, list) else obs
        seen = obs if view is env else jax.vmap(functools.partial(observed, view))(obs)
        return jax.vmap(lambda one: self.values(view, params, one))(seen)

    @jax.jit
    def q_table(self, env: Environment, params: PyTree) -> Array | None:
        """The estimates at every state, if the states are discrete."""
        env = seen_by(self, env)
        if not isinstance(space := env.observation_space, Discrete):
            return None
        states = jnp.arange(space.n)
        return jax.lax.map(lambda s: self.values(env, params, s), states, batch_size=4096)

    def unused_settings(self) -> dict[str, str]:
        """Those of the other kinds of features."""
        unused = {}
        for setting_name in "bins", "num_tilings", "order":
            users = [name for name, kind in FEATURES.items() if setting_name in _options(kind)]
            if self.features not in users:
                unused[setting_name] = f"features={' or '.join(users)}"
        return super().unused_settings() | unused

    def check(self, env: Environment) -> None:
        """Refuses continuous actions, and features that do not fit the observations."""
        if not isinstance(self.basis, Features):
            raise InputError(
                "features must be a name or an instance of rljax.linear.Features, such as "
                f"Lookup(matrix), not {type(self.features).__name__}"
            )
        if self.basis.size(env.observation_space) * count_actions(self, env) >= INT32_MAX:
            raise InputError(
                f"these features need over {INT32_MAX:,} weights, since their number is "
                "exponential in the observation's size; use fewer bins or a lower order"
            )


class StepSettings(RateSettings, FeatureSettings):
    """The step size and the first weights of an agent that learns from each step as it happens."""

    learning_rate: float = setting(
        0.5,
        "The step size at the start. It is divided by the features' greatest x·x.",
        NON_NEGATIVE,
        if_scheduled=NO_DECAY,
    )
    initial_value: float = setting(0.0, "Every estimate at the start.")
    initial_weights: Any = setting(None, "Weights to start from instead, `[F]` or `[F, A]`.")

    def check(self, env: Environment) -> None:
        """Also refuses initial weights of the wrong shape."""
        super().check(env)
        given, shape = self.initial_weights, self.weights_shape(env)
        if given is not None and np.shape(given) not in (shape, shape[:1]):
            raise InputError(f"initial_weights must have shape {shape}, not {np.shape(given)}")


def first_weights(agent: StepSettings, env: Environment) -> Array:
    """The weights before any experience, `[F, A]`."""
    start = agent.initial_value * agent.basis.unit_weights(env.observation_space)
    if agent.initial_weights is not None:
        start = jnp.asarray(agent.initial_weights, jnp.float32)
    return jnp.broadcast_to(start.reshape(len(start), -1), agent.weights_shape(env))


def step_size(agent: StepSettings, context: Context) -> Array:
    """α at this point of the run."""
    return learning_rate(agent, context) / agent.basis.squared_norm(context.env.observation_space)


class BatchSettings(FeatureSettings):
    """The rollout of an agent that solves for its weights after each one."""

    num_envs: int = setting(10, "Environments that are stepped together.", POSITIVE, static=True)
    rollout_length: int = setting(
        500, "Steps of each environment between updates.", POSITIVE, static=True
    )

    def check(self, env: Environment) -> None:
        """Also refuses more weights than can be solved for."""
        super().check(env)
        if (size := math.prod(self.weights_shape(env))) > _MOST_SOLVED:
            raise InputError(
                f"{type(self).__name__} takes at most {_MOST_SOLVED:,} weights, and these features "
                f"need {size:,}; use fewer bins or a lower order"
            )


class StoredBatchSettings(BatchSettings):
    """A growing batch of transitions, all of which is learned from after each rollout."""

    buffer_size: int = setting(50_000, "Transitions that the batch holds.", CAPACITY, static=True)

    def check(self, env: Environment) -> None:
        """Also refuses a rollout that does not fit the batch."""
        super().check(env)
        Replay.check_room(self.buffer_size, env, self.rollout_size)
