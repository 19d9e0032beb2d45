"""SARSA, which learns the values of its own ε-greedy policy: Sutton and Barto (2018)."""

from typing import NamedTuple

from jax import Array

from rljax import losses
from rljax.agents.monte_carlo import WaitingState, learn_from_returns
from rljax.linear import control
from rljax.linear.settings import StepSettings, first_weights, step_size
from rljax.linear.values import LinearState, Values, only_step, td_metrics
from rljax.linear.window import Window
from rljax.parts.policies import EpsilonSettings
from rljax.settings import POSITIVE, setting
from rljax.types import Context, Metrics, Transition


class SarsaState(NamedTuple):
    """The weights, and the action a′ that the last update has counted on."""

    params: Array
    next_action: Array


class Sarsa(EpsilonSettings, StepSettings):
    """SARSA: bootstraps from the action that it will take next (sections 6.4 and 10.1)."""

    def init(self, key: Array, context: Context) -> SarsaState:
        """Starts from the initial value."""
        return SarsaState(first_weights(self, context.env), control.no_promise())

    initial_memory = control.no_promise
    revise_memory = control.pass_promise
    act = control.act_as_promised

    def update(
        self, key: Array, context: Context, state: SarsaState, rollout: Transition
    ) -> tuple[SarsaState, Metrics]:
        """Picks a′, and takes the step Q(s, a) ← Q(s, a) + α (r + γ Q(s′, a′) − Q(s, a))."""
        q, step = Values(self.basis, context.env, state.params), only_step(context.env, rollout)
        next_action = control.choose(self, key, context, state.params, step.next_obs)
        q_tm1, q_t = q.at(step.obs, step.action), q.at(step.next_obs, next_action)
        error = losses.td_learning(q_tm1, step.reward, step.discount(self.gamma), q_t)
        weights = q.add(step.obs, step.action, step_size(self, context) * error)
        return SarsaState(weights, control.promise(step, next_action)), td_metrics(error)


class ExpectedSarsa(EpsilonSettings, StepSettings):
    """Expected SARSA: SARSA without the noise of sampling the next action (section 6.6)."""

    def init(self, key: Array, context: Context) -> LinearState:
        """Starts from the initial value."""
        return LinearState(first_weights(self, context.env))

    act = control.act_epsilon_greedily

    def update(
        self, key: Array, context: Context, state: LinearState, rollout: Transition
    ) -> tuple[LinearState, Metrics]:
        """Takes the step Q(s, a) ← Q(s, a) + α (r + γ Σ π(a′|s′) Q(s′, a′) − Q(s, a))."""
        q, step = Values(self.basis, context.env, state.params), only_step(context.env, rollout)
        q_tm1 = q.at(step.obs, step.action)
        v_t = control.expected_value(self, context, state.params, step.next_obs)
        error = losses.td_learning(q_tm1, step.reward, step.discount(self.gamma), v_t)
        weights = q.add(step.obs, step.action, step_size(self, context) * error)
        return LinearState(weights), td_metrics(error)


class NStepSarsa(EpsilonSettings, StepSettings):
    """n-step SARSA: between SARSA and Monte Carlo (sections 7.2 and 10.2)."""

    n_step: int = setting(4, "Rewards before bootstrapping.", POSITIVE, static=True)

    def init(self, key: Array, context: Context) -> WaitingState:
        """Starts from the initial value, with room for n steps."""
        env = context.env
        window = Window.empty(env.observation_space, min(self.n_step, env.max_steps))
        return WaitingState(first_weights(self, env), window, next_action=control.no_promise())

    initial_memory = control.no_promise
    revise_memory = control.pass_promise
    act = control.act_as_promised

    def update(
        self, key: Array, context: Context, state: WaitingState, rollout: Transition
    ) -> tuple[WaitingState, Metrics]:
        """Picks a′, and learns from the return of n rewards and Q(s′, a′)."""
        q, step = Values(self.basis, context.env, state.params), only_step(context.env, rollout)
        next_action = control.choose(self, key, context, state.params, step.next_obs)
        state = state._replace(next_action=control.promise(step, next_action))
        return learn_from_returns(self, context, state, step, q.at(step.next_obs, next_action))
