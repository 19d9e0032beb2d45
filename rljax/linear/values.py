"""Values that are linear in features, and the steps that they learn from."""

import dataclasses
from typing import NamedTuple

import jax
from jax import Array
from jax.typing import ArrayLike

from rljax import losses, trees
from rljax._xla.arrays import computed_once, take
from rljax.linear import weights
from rljax.linear.features import Active, Features, is_valid
from rljax.parts import policies
from rljax.spaces import Box, visible
from rljax.types import Environment, Metrics, PyTree, Transition


class LinearState(NamedTuple):
    """The state of an agent that keeps nothing but its weights."""

    params: Array  # [F, A], or [F, 1] for state values. With one-hot features, this is the table.


@dataclasses.dataclass(frozen=True, eq=False)
class Values:
    """Q(s, a) = x(s) · w[:, a]. The cost of a call follows the active features, not the table."""

    basis: Features
    env: Environment
    weights: Array  # [F, A], or [F, 1] for state values.

    def __call__(self, obs: PyTree) -> Array:
        """The value of every action at one observation, `[A]`."""
        return weights.values(self.weights, self.features(obs))

    def features(self, obs: PyTree) -> Active:
        """The features x of one observation."""
        return self.basis(self.env.observation_space, visible(obs))

    def allowed(self, obs: PyTree) -> Array:
        """The value of every action, `[A]`, with forbidden actions too low to win a max."""
        return policies.mask_values(self(obs), self.env.action_mask(obs))

    def at(self, obs: PyTree, action: ArrayLike = 0) -> Array:
        """The value of one action or, if these are state values, of the state."""
        return take(self(obs), action)

    def held(self, obs: PyTree, action: ArrayLike = 0) -> Array:
        """As `at`, for a value that is used again after the weights have changed."""
        return computed_once(self.at(obs, action))

    def add(self, obs: PyTree, action: ArrayLike, step: ArrayLike) -> Array:
        """The weights after w[:, a] ← w[:, a] + step × x(s). In a table, one entry changes."""
        return weights.add(self.weights, self.features(obs), action, step)


def td_error(v_tm1: Array, step: Transition, gamma: ArrayLike, v_t: Array) -> Array:
    """δ = r + γ v′ − v, as a number that stays as it is while several arrays change by it."""
    return computed_once(losses.td_learning(v_tm1, step.reward, step.discount(gamma), v_t))


def checked(env: Environment, steps: Transition) -> Transition:
    """The steps, whose rewards are NaN if an observation is invalid. The run then diverges.

    Features may hide a NaN, and an update need not read a terminal observation at all.
    """
    if not isinstance(space := env.observation_space, Box):
        return steps
    is_sound = is_valid(space, visible(steps.obs)) & is_valid(space, visible(steps.next_obs))
    return steps._replace(reward=trees.nan_unless(is_sound.all(), steps.reward))


def only_step(env: Environment, rollout: Transition) -> Transition:
    """The one step of a rollout of one environment."""
    return checked(env, jax.tree.map(lambda x: x[0, 0], rollout))


def td_metrics(error: Array) -> Metrics:
    """What an agent logs of one TD error."""
    return {"td_loss": losses.l2_loss(error)}
