"""One-step TD control. Each step costs the same however many states there are."""

import jax.numpy as jnp
from jax import Array

from rljax import keys, losses, policies
from rljax.agents.linear.base import Committing, Control, Incremental, LinearState, td_metrics
from rljax.arrays import take
from rljax.linear import weights
from rljax.types import Context, Environment, Metrics, Transition, count_actions


class _OneStep(Control, Incremental):
    def _estimates(self, env: Environment, params: Array, step: Transition) -> tuple:
        """The arguments that every one-step error starts with."""
        q_tm1, q_t = (self.values(env, params, obs) for obs in (step.obs, step.next_obs))
        q_t = policies.mask_values(q_t, env.action_mask(step.next_obs))
        return q_tm1, step.action, step.reward, step.discount(self.gamma), q_t

    def _descend(
        self, context: Context, state: LinearState, step: Transition, error: Array
    ) -> tuple[LinearState, Metrics]:
        """The semi-gradient step: w ← w + α δ x."""
        x = self.encode(context.env, step.obs)
        params = weights.add(state.params, x, step.action, self.step_size(context) * error)
        return state._replace(params=params), td_metrics(error)


class QLearning(_OneStep):
    """Q-learning: learns the optimal values while it explores (Watkins, 1989; section 6.5)."""

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """Bootstraps from the best next action."""
        error = losses.q_learning(*self._estimates(context.env, state.params, step))
        return self._descend(context, state, step, error)


class Sarsa(Committing, _OneStep):
    """SARSA: learns the values of its own ε-greedy policy (sections 6.4 and 10.1)."""

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """Bootstraps from the action that it will take next."""
        state, a_t = self.commit(key, context, state, step)
        q_tm1, a_tm1, r_t, discount_t, q_t = self._estimates(context.env, state.params, step)
        error = losses.sarsa(q_tm1, a_tm1, r_t, discount_t, q_t, a_t)
        return self._descend(context, state, step, error)


class ExpectedSarsa(_OneStep):
    """Expected SARSA: SARSA without the noise of sampling the next action (section 6.6)."""

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """Bootstraps from the policy's mean."""
        q_tm1, a_tm1, r_t, discount_t, q_t = self._estimates(context.env, state.params, step)
        mask = context.env.action_mask(step.next_obs)
        probs = policies.epsilon_greedy_probs(q_t, self.epsilon(context), mask)
        error = losses.expected_sarsa(q_tm1, a_tm1, r_t, discount_t, q_t, probs)
        return self._descend(context, state, step, error)


class DoubleQLearning(_OneStep):
    """Double Q-learning: free of the max's upward bias (van Hasselt, 2010; section 6.7).

    Its two estimates lie side by side, so the weights are `[F, 2 * A]`.
    """

    def init(self, key: Array, context: Context) -> LinearState:
        """Starts both estimates alike."""
        return LinearState(jnp.tile(super().init(key, context).params, 2))

    def values(self, env: Environment, params: Array, obs: Array) -> Array:
        """The mean of the two estimates."""
        return self._both(env, params, obs).mean(0)

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """One estimate, picked by a coin, chooses the next action, and the other values it."""
        # The coin is the key's first number. With ε = 0, only its second breaks ties.
        env, second = context.env, keys.below(key, 2, (2,))[0]
        q_tm1, q_t = (self._both(env, state.params, obs) for obs in (step.obs, step.next_obs))
        own_tm1, own_t, other_t = take(q_tm1, second), take(q_t, second), take(q_t, 1 - second)
        a_t = policies.epsilon_greedy(key, own_t, 0.0, env.action_mask(step.next_obs))
        discount = step.discount(self.gamma)
        error = losses.sarsa(own_tm1, step.action, step.reward, discount, other_t, a_t)
        column = step.action + second * count_actions(self, env)
        return self._descend(context, state, step._replace(action=column), error)

    def _both(self, env: Environment, params: Array, obs: Array) -> Array:
        return super().values(env, params, obs).reshape(2, -1)
