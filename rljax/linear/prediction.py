"""What the agents that estimate a fixed policy's state values share."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from rljax import keys
from rljax._xla.arrays import take
from rljax.errors import InputError
from rljax.linear.settings import FeatureSettings
from rljax.mdp.dp import check_policy
from rljax.parts import policies
from rljax.settings import setting
from rljax.spaces import Discrete, visible
from rljax.types import Context, Environment, Transition, count_actions


class PolicySettings(FeatureSettings):
    """The fixed policy whose state values are learned, and any other that is followed."""

    policy: Any = setting(None, "Probabilities, `[A]` or `[S, A]`; by default uniform.")
    behaviour: Any = setting(None, "The policy that gathers experience, if it is another.")

    def weights_shape(self, env: Environment) -> tuple[int, int]:
        """One value for each observation."""
        return super().weights_shape(env)[0], 1

    def check(self, env: Environment) -> None:
        """Also refuses policies that are not probabilities, or that importance sampling misses."""
        super().check(env)
        if self.policy is None and self.behaviour is None:
            return
        space, table = env.observation_space, getattr(env, "table", None)
        shape = space.n if isinstance(space, Discrete) else 1, count_actions(self, env)
        allowed, terminal = (
            (table.allowed, table.terminal) if table else (np.ones(shape, bool), [False])
        )
        policy = check_policy("policy", self.policy, allowed, terminal)
        if self.behaviour is not None:
            missed = (policy > 0) & (
                check_policy("behaviour", self.behaviour, allowed, terminal) == 0
            )
            for state in np.flatnonzero(missed.any(1) & ~np.array(terminal))[:1]:
                raise InputError(f"row {state} of behaviour never takes an action that policy does")


def follow_policy(
    agent: PolicySettings, key: Array, context: Context, params: Array, memory: None, obs: Array
) -> tuple[Array, None]:
    """Follows the behaviour in training, and the policy in evaluation."""
    is_off_policy = context.training and agent.behaviour is not None
    followed = agent.behaviour if is_off_policy else agent.policy
    return keys.draw(key, _probs(context.env, followed, obs)), None


def importance_ratio(agent: PolicySettings, env: Environment, step: Transition) -> Array:
    """ρ: how much likelier the policy is than the behaviour to take the step's action."""
    if agent.behaviour is None:
        return jnp.float32(1)
    target, behaviour = (_probs(env, p, step.obs) for p in (agent.policy, agent.behaviour))
    return take(target, step.action) / take(behaviour, step.action)


def _probs(env: Environment, policy: Any, obs: Array) -> Array:
    if policy is None:
        unknown = jnp.zeros(env.action_space.size, jnp.float32)
        return policies.epsilon_greedy_probs(unknown, 1.0, env.action_mask(obs))
    policy = jnp.asarray(policy, jnp.float32)
    return take(policy, visible(obs)) if policy.ndim == 2 else policy
