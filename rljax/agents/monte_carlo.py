"""Monte Carlo methods, which learn from whole episodes: Sutton and Barto (2018), chapter 5.

An episode that a time limit cuts short is completed with the estimate at its last observation.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax import losses
from rljax.errors import InputError
from rljax.linear import control, prediction, weights
from rljax.linear.features import OneHot
from rljax.linear.prediction import PolicySettings
from rljax.linear.settings import StepSettings, first_weights, step_size
from rljax.linear.values import Values, only_step
from rljax.linear.visits import Visits
from rljax.linear.window import Window
from rljax.parts import sums
from rljax.parts.policies import EpsilonSettings
from rljax.settings import setting
from rljax.types import Context, Environment, Metrics, Transition


class MonteCarloSettings(StepSettings):
    """Which visits count, and how their returns are averaged."""

    first_visit: bool = setting(
        False, "Learns only from the first visit in an episode. Needs a table.", static=True
    )
    sample_average: bool = setting(
        False, "Averages the returns, in place of a learning rate. Needs a table.", static=True
    )

    def unused_settings(self) -> dict[str, str]:
        """Also the step size that an average replaces."""
        rate = ["learning_rate", "learning_rate_decay"] * self.sample_average
        return super().unused_settings() | dict.fromkeys(rate, "sample_average=False")

    def check(self, env: Environment) -> None:
        """Also refuses to count visits without a table."""
        super().check(env)
        if (self.first_visit or self.sample_average) and self.basis != OneHot():
            raise InputError("first_visit and sample_average count visits, so they need a table")


class WaitingState(NamedTuple):
    """The weights, and the steps that still wait for their returns."""

    params: Array
    window: Window
    visits: Visits | None = None
    residue: Array | None = None  # What rounding has left out of an average of many returns.
    next_action: Array | None = None  # For n-step SARSA.


def _start(agent: MonteCarloSettings, key: Array, context: Context) -> WaitingState:
    """Starts from the initial value, with room for the longest episode."""
    env, params = context.env, first_weights(agent, context.env)
    is_counting = agent.first_visit or agent.sample_average
    visits = Visits.empty(params, agent.sample_average) if is_counting else None
    window = Window.empty(env.observation_space, env.max_steps)
    return WaitingState(params, window, visits, jnp.zeros_like(params))


class MonteCarloControl(EpsilonSettings, MonteCarloSettings):
    """On-policy Monte Carlo control: learns from whole episodes (section 5.4)."""

    init = _start
    act = control.act_epsilon_greedily

    def update(
        self, key: Array, context: Context, state: WaitingState, rollout: Transition
    ) -> tuple[WaitingState, Metrics]:
        """Waits for the episode's end, and then moves each Q(s, a) towards its return."""
        step = only_step(context.env, rollout)
        v_t = control.expected_value(self, context, state.params, step.next_obs)
        return learn_from_returns(self, context, state, step, v_t)


class MonteCarloPrediction(PolicySettings, MonteCarloSettings):
    """Monte Carlo prediction; with features, gradient Monte Carlo (sections 5.1, 5.9 and 9.3)."""

    init = _start
    act = prediction.follow_policy

    def update(
        self, key: Array, context: Context, state: WaitingState, rollout: Transition
    ) -> tuple[WaitingState, Metrics]:
        """Waits for the episode's end, and then moves each V(s) towards its return."""
        v, step = Values(self.basis, context.env, state.params), only_step(context.env, rollout)
        ratio, v_t = prediction.importance_ratio(self, context.env, step), v.at(step.next_obs)
        step = step._replace(action=jnp.int32(0))  # State values have one column.
        return learn_from_returns(self, context, state, step, v_t, ratio)


def learn_from_returns(
    agent: Any,
    context: Context,
    state: WaitingState,
    step: Transition,
    v_t: Array,
    ratio: ArrayLike = 1.0,
) -> tuple[WaitingState, Metrics]:
    """Takes the step Q(s, a) ← Q(s, a) + α (G − Q(s, a)) for each return G that `step` completes.

    `v_t` is the value of what follows the step, and `ratio` its importance-sampling ratio.
    """

    def learn(carry: tuple, obs: Array, action: Array, target: Array, counts: Array) -> tuple:
        params, residue, visits, loss, steps_left = carry
        q, alpha = Values(agent.basis, context.env, params), step_size(agent, context)
        error, later = jnp.where(counts, target - q.at(obs, action), 0), steps_left - counts
        if visits is not None:
            counts &= visits.is_first(obs, action, context.steps) | (not agent.first_visit)
            share = jnp.where(step.terminated, 0, jnp.exp(steps_left * jnp.log(agent.gamma)))
            visits = visits.add(obs, action, context.steps, counts, share)
            alpha = counts / visits.samples(obs, action) if agent.sample_average else counts * alpha
        if residue is None:
            params = q.add(obs, action, alpha * error)
        else:
            x = q.features(obs)
            params, residue = weights.add_compensated(params, residue, x, action, alpha * error)
        return params, residue, visits, sums.add(loss[0], loss[1], losses.l2_loss(error)), later

    window, no_loss = state.window.push(step, ratio), (jnp.float32(0), jnp.float32(0))
    carry = state.params, state.residue, state.visits, no_loss, window.size
    window, (params, residue, visits, (loss, _), _), count = window.settle(
        step.done, jnp.where(step.terminated, 0, v_t), agent.gamma, learn, carry
    )
    metrics = {"td_loss": loss / jnp.maximum(count, 1), "updates": count, "averaged": True}
    return WaitingState(params, window, visits, residue, state.next_action), metrics
