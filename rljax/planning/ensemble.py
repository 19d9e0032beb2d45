"""An ensemble of probabilistic networks, as a model of dynamics, reward and termination."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from rljax import losses
from rljax.distributions import bounded_log_std
from rljax.parts.normalizers import Moments
from rljax.planning.model import prediction_errors
from rljax.spaces import Box, Space
from rljax.types import Metrics, PyTree, Step, Transition

_LOG_STD_RANGE = -5.0, 1.0  # In deviations of the target.
_BETA = 0.5


class EnsembleParams(NamedTuple):
    """All that an ensemble has learned."""

    members: PyTree  # Flax variables, stacked along a first axis of K.
    observations: Moments
    changes: Moments  # Of the observation's change in a step and, last, the reward.


def changes(steps: Transition) -> Array:
    """What the networks predict of steps `[B]`: `[B, O + 1]`."""
    moved = steps.next_obs.astype(jnp.float32) - steps.obs.astype(jnp.float32)
    return jnp.hstack([moved.reshape(len(moved), -1), steps.reward[:, None]])


def action_features(space: Space, action: Array) -> Array:
    """Actions with any batch axes, in the unit box or as one-hot vectors."""
    if isinstance(space, Box):
        return space.to_unit(action)
    return jax.nn.one_hot(action, space.size, dtype=jnp.float32)


def _balanced_noise(key: Array, like: Array) -> Array:
    """Standard normal numbers, `[K, ...]`, that sum to zero over the K particles.

    With independent draws the particles could all be lucky, and a planner would count on it.
    """
    noise, count = jax.random.normal(key, like.shape, like.dtype), len(like)
    return noise if count == 1 else (noise - noise.mean(0)) * math.sqrt(count / (count - 1))


@dataclasses.dataclass(frozen=True)
class Ensemble:
    """K networks, each giving Gaussians for the next observation and the reward, and an end's odds.

    Its state is one particle for each member, `[K, ...]`, so a step's fields lead with K too. A
    particle keeps its member, which is TS∞ in Chua et al. (2018).

    Attributes:
        network: From observations and actions to `[B, 2 * (O + 1) + 1]`, for O observed numbers.
        params: What it has learned.
        observation_space: Predictions stay within it.
        action_space: The actions.
        rule: The environment's `action_mask`, which gives the actions allowed at an observation.
    """

    network: nn.Module
    params: EnsembleParams
    observation_space: Box
    action_space: Space
    rule: Callable[[Array], Array | None] = lambda _: None

    def start(self, obs: Array) -> Array:
        """The state at a real observation."""
        size = len(jax.tree.leaves(self.params.members)[0])
        return jnp.broadcast_to(obs.astype(jnp.float32), (size, *obs.shape))

    def action_mask(self, obs: Array) -> Array | None:
        """The actions that the most particles allow, `[A]`, at their observations or a real one."""
        space = self.observation_space
        obs = jnp.reshape(obs, (-1, *space.shape))
        obs = obs if jnp.issubdtype(space.dtype, jnp.floating) else jnp.float32(obs).round()
        if (masks := jax.vmap(self.rule)(obs.astype(space.dtype))) is None:
            return None
        votes = masks.sum(0)
        return votes == votes.max()

    def step(self, key: Array, state: Array, action: Array) -> tuple[Array, Step]:
        """Draws each particle's next observation. Its reward and end are expectations."""
        mean, log_std, logit = jax.vmap(
            lambda member, obs: jax.tree.map(
                lambda x: x[0], self._outputs(member, obs[None], action[None])
            )
        )(self.params.members, state)
        noise = jnp.exp(log_std) * _balanced_noise(key, mean)
        moved = self.params.changes.unstandardize(mean + noise)[:, :-1].reshape(state.shape)
        state = jnp.clip(state + moved, *self.observation_space.bounds)
        reward = self.params.changes.unstandardize(mean)[:, -1]
        return state, Step(state, reward, nn.sigmoid(logit), jnp.zeros(len(state), bool))

    def loss(self, member: PyTree, steps: Transition) -> Array:
        """One member's mean loss on steps `[B]`."""
        mean, log_std, logit = self._outputs(member, steps.obs, steps.action)
        target = self.params.changes.standardize(changes(steps))
        fit = losses.gaussian_loss(mean, log_std, target, _BETA).sum(-1)
        return (fit + losses.termination_loss(logit, steps.terminated)).mean()

    def errors(self, steps: Transition) -> Metrics:
        """The errors of the members' mean on steps `[B]`, in the observation's own units."""
        outputs = jax.vmap(self._outputs, (0, None, None))
        mean, _, logit = outputs(self.params.members, steps.obs, steps.action)
        mean = self.params.changes.unstandardize(mean.mean(0))
        missed = jnp.square(mean - changes(steps))[:, :-1]
        return prediction_errors(missed, mean[:, -1], nn.sigmoid(logit).mean(0), steps)

    def _outputs(self, member: PyTree, obs: Array, action: Array) -> tuple[Array, Array, Array]:
        inputs = self.params.observations.normalize(obs), action_features(self.action_space, action)
        outputs = jnp.asarray(self.network.apply(member, *inputs))
        mean, spread = jnp.split(outputs[:, :-1], 2, -1)
        return mean, bounded_log_std(spread + 1, *_LOG_STD_RANGE), outputs[:, -1]
