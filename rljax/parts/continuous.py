"""What DDPG, TD3 and SAC share: critics of continuous actions, and exploration.

Actors and critics see actions in the unit box, ±1, whatever the environment's bounds are.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rljax import networks
from rljax.errors import InputError
from rljax.parts import units
from rljax.parts.approximators import Approximator, DeepSettings, dense_layers, torso
from rljax.parts.normalizers import Moments, RewardSize
from rljax.parts.replaying import N_STEPS, ReplaySettings
from rljax.replay import Batch, Experience
from rljax.settings import UNIT, Range, setting
from rljax.spaces import Box
from rljax.types import Agent, Context, Environment, Metrics, PyTree, Transition

_RATE = Range(lambda x: 0 < x <= 1, "in (0, 1]")


class CriticSettings(ReplaySettings, units.ValueUnitSettings, DeepSettings):
    """Critics that learn from replay, and the noise that explores."""

    num_envs = 1
    updates_per_step = 1.0
    batch_size = 128
    learning_rate = 3e-3
    action_input = True

    n_step: int = setting(1, "Rewards in a return before it bootstraps.", N_STEPS, static=True)
    tau: float = setting(0.02, "τ: how far target networks move in each of their steps.", _RATE)
    twin_critics: bool = setting(
        True, "Learns two critics, and bootstraps from the lower.", static=True
    )
    noise_correlation: float = setting(
        0.0, "The correlation of exploration noise from one step to the next.", UNIT
    )

    def check(self, env: Environment) -> None:
        """Refuses actions that are discrete or unbounded."""
        if not actions(self, env).is_bounded.all():
            raise InputError(
                f"{type(self).__name__} needs finite bounds on every action, "
                f"and {type(env).__name__} lacks some; PPO does without"
            )
        super().check(env)


def actions(agent: Agent, env: Environment) -> Box:
    """The environment's actions, which must be continuous."""
    if not isinstance(space := env.action_space, Box):
        raise InputError(
            f"{type(agent).__name__} needs continuous actions, "
            f"but {type(env).__name__} has discrete ones"
        )
    return space


def actor_network(agent: CriticSettings, env: Environment, outputs: int) -> Approximator:
    """From observations to `[B, outputs]`."""
    layers = torso(agent, env), dense_layers(agent)
    return Approximator(networks.Network(*layers, outputs, networks.POLICY_GAIN), agent, env)


def critic_network(agent: CriticSettings, env: Environment) -> Approximator:
    """From observations and actions, `[B, D]`, to values, `[B, 1]`."""
    layers = torso(agent, env), dense_layers(agent, takes_action=True)
    return Approximator(networks.Network(*layers, 1), agent, env)


def values(network: Approximator, critics: Sequence[PyTree], obs: PyTree, action: Array) -> Array:
    """Each critic's values, `[B, K]`."""
    return jnp.hstack([network(critic, obs, action) for critic in critics])


def share_statistics[T](state: T, rollout: Transition) -> T:
    """Counts a rollout into the statistics, which every network in the state shares."""
    counted = units.count_in(state.params, rollout)  # type: ignore[attr-defined]

    def is_network(node: Any) -> bool:
        return isinstance(node, dict) and "params" in node

    def share(node: Any) -> Any:
        return (
            {name: counted.get(name, x) for name, x in node.items()} if is_network(node) else node
        )

    return jax.tree.map(share, state, is_leaf=is_network)


def sample(
    agent: CriticSettings, env: Environment, key: Array, replay: Experience, params: PyTree
) -> Batch:
    """Draws a batch, with its actions in the unit box and its rewards in the critics' unit."""
    batch = replay.sample(key, agent.batch_size, agent.gamma)
    reward = batch.reward / units.value_unit(params)
    return batch._replace(action=actions(agent, env).to_unit(batch.action), reward=reward)


def in_own_units(metrics: Metrics, params: PyTree) -> Metrics:
    """The metrics, with values in the environment's own rewards."""
    powers, unit = {"q_value": 1, "temperature": 1, "td_loss": 2}, units.value_unit(params)
    return metrics | {
        name: x * unit ** powers[name] for name, x in metrics.items() if name in powers
    }


def moving_average[T](params: T, targets: T, tau: float) -> T:
    """Moves weights and batch statistics a share `tau` of the way. All else is copied."""

    def move(new: Array, old: Array) -> Array:
        if isinstance(new, Moments | RewardSize) or not jnp.issubdtype(new.dtype, jnp.inexact):
            return new
        return jnp.asarray(optax.incremental_update(new, old, tau), new.dtype)

    return jax.tree.map(
        move, params, targets, is_leaf=lambda x: isinstance(x, Moments | RewardSize)
    )


class Noise(NamedTuple):
    """One environment's next standard normal noise is `carried + fresh × a new draw`."""

    carried: Array  # [D]
    fresh: Array

    @classmethod
    def start(cls, env: Environment) -> Noise:
        """An episode's first noise is all fresh."""
        return cls(jnp.zeros(env.action_space.size, jnp.float32), jnp.float32(1))

    def draw(self, agent: CriticSettings, key: Array, context: Context) -> tuple[Array, Noise]:
        """This step's noise, `[D]`, which is zero in evaluation, and what the next step keeps."""
        if not context.samples:
            return 0 * self.carried, self
        noise = self.carried + self.fresh * jax.random.normal(key, self.carried.shape, jnp.float32)
        kept = jnp.float32(agent.noise_correlation)
        return noise, Noise(kept * noise, jnp.sqrt(1 - kept**2))


def for_env(agent: CriticSettings, context: Context, action: Array, noise: Array) -> Array:
    """The action within its true bounds. Until learning starts, the noise picks one uniformly."""
    if context.training:
        uniform = jax.lax.erf(noise * 0.5**0.5)
        action = jnp.where(context.steps < agent.learning_starts, uniform, action)
    return actions(agent, context.env).from_unit(action)
