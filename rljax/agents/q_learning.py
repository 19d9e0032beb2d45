"""Q-learning: Watkins (1989), and Sutton and Barto (2018), sections 6.5 and 6.7.

The values are linear in features of the state. By default these are one-hot, so the weights are
simply the table Q, `[S, A]`.
"""

import jax
import jax.numpy as jnp
from jax import Array

from rljax.linear import control
from rljax.linear.settings import StepSettings, first_weights, step_size
from rljax.linear.values import LinearState, Values, only_step, td_metrics
from rljax.parts import policies
from rljax.parts.policies import EpsilonSettings
from rljax.types import Context, Environment, Metrics, PyTree, Transition


class QLearning(EpsilonSettings, StepSettings):
    """Q-learning: learns the optimal values while it explores."""

    def init(self, key: Array, context: Context) -> LinearState:
        """Starts with Q(s, a) at `initial_value` everywhere."""
        return LinearState(first_weights(self, context.env))

    def act(
        self, key: Array, context: Context, params: Array, memory: None, obs: PyTree
    ) -> tuple[Array, None]:
        """Takes a random action with probability ε, and otherwise the one of the highest Q."""
        q, allowed = self.values(context.env, params, obs), context.env.action_mask(obs)
        return policies.epsilon_greedy(key, q, policies.epsilon(self, context), allowed), None

    def update(
        self, key: Array, context: Context, state: LinearState, rollout: Transition
    ) -> tuple[LinearState, Metrics]:
        """Learns from the one step (s, a, r, s′) that has just been taken."""
        q, step = Values(self.basis, context.env, state.params), only_step(context.env, rollout)
        weights, error = q_learning_step(q, step, self.gamma, step_size(self, context))
        return LinearState(weights), td_metrics(error)


def q_learning_step(q: Values, step: Transition, gamma: float, alpha: Array) -> tuple[Array, Array]:
    """Q(s, a) ← Q(s, a) + α (r + γ max Q(s′, ·) − Q(s, a)). Returns the weights and the error.

    `step.discount` gives zero in place of γ if s′ is terminal, since nothing follows it.
    """
    target = step.reward + step.discount(gamma) * q.allowed(step.next_obs).max()
    error = jax.lax.stop_gradient(target) - q.at(step.obs, step.action)
    return q.add(step.obs, step.action, alpha * error), error


class DoubleQLearning(EpsilonSettings, StepSettings):
    """Double Q-learning: free of the max's upward bias (van Hasselt, 2010).

    Its two estimates lie side by side, so the weights are `[F, 2 * A]`.
    """

    def init(self, key: Array, context: Context) -> LinearState:
        """Starts both estimates alike."""
        return LinearState(jnp.tile(first_weights(self, context.env), 2))

    def values(self, env: Environment, params: Array, obs: PyTree) -> Array:
        """The mean of the two estimates."""
        return Values(self.basis, env, params)(obs).reshape(2, -1).mean(0)

    act = control.act_epsilon_greedily

    def update(
        self, key: Array, context: Context, state: LinearState, rollout: Transition
    ) -> tuple[LinearState, Metrics]:
        """One estimate, picked by a coin, chooses the next action, and the other values it."""
        env, actions = context.env, context.env.action_space.size
        q, step = Values(self.basis, env, state.params), only_step(env, rollout)
        both, allowed = q(step.next_obs).reshape(2, actions), env.action_mask(step.next_obs)
        which, next_action = policies.greedy_in_either(key, both, allowed)
        own, other = which * actions + step.action, (1 - which) * actions + next_action
        target = step.reward + step.discount(self.gamma) * q.at(step.next_obs, other)
        error = jax.lax.stop_gradient(target) - q.at(step.obs, own)
        weights = q.add(step.obs, own, step_size(self, context) * error)
        return LinearState(weights), td_metrics(error)
