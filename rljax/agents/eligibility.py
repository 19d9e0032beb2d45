"""TD methods with eligibility traces: Sutton and Barto (2018), chapter 12.

The trace z says how much of each TD error δ a weight receives. It is cleared when an episode ends.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from rljax import losses
from rljax.linear import control, prediction, weights
from rljax.linear.prediction import PolicySettings
from rljax.linear.settings import StepSettings, first_weights, step_size
from rljax.linear.traces import Trace
from rljax.linear.values import Values, only_step, td_error, td_metrics
from rljax.parts.policies import EpsilonSettings
from rljax.settings import UNIT, setting
from rljax.types import Context, Metrics, Transition, blank_transition


class TraceSettings(StepSettings):
    """How fast a trace fades."""

    lambda_: float = setting(0.9, "λ, the decay of the traces.", UNIT)


class MarkSettings(EpsilonSettings, TraceSettings):
    """What a visit does to a trace."""

    traces: str = setting(
        "replacing",
        "How a visit marks the trace. Traces of dense features always accumulate.",
        choices=("replacing", "accumulating"),
    )


class TraceState(NamedTuple):
    """The weights w and the trace z."""

    params: Array
    trace: Trace
    next_action: Array | None = None  # For control: the a′ that the last update has counted on.
    q_old: Any = None  # For true online SARSA: the last step's estimate of this one.


def _start(agent: TraceSettings, key: Array, context: Context) -> TraceState:
    """Starts from the initial value, with z = 0."""
    env, params = context.env, first_weights(agent, context.env)
    trace = Trace.empty(
        params.shape, Values(agent.basis, env, params).features(blank_transition(env).obs)
    )
    return TraceState(params, trace, agent.initial_memory(context))


class SarsaLambda(MarkSettings):
    """SARSA(λ): spreads each TD error over the recent steps (section 12.7)."""

    init = _start
    initial_memory = control.no_promise
    revise_memory = control.pass_promise
    act = control.act_as_promised

    def update(
        self, key: Array, context: Context, state: TraceState, rollout: Transition
    ) -> tuple[TraceState, Metrics]:
        """Marks the visit in z, takes the step w ← w + α δ z, and lets z fade: z ← γ λ z."""
        q, step = Values(self.basis, context.env, state.params), only_step(context.env, rollout)
        next_action = control.choose(self, key, context, state.params, step.next_obs)
        q_tm1, q_t = q.at(step.obs, step.action), q.at(step.next_obs, next_action)
        error = td_error(q_tm1, step, self.gamma, q_t)
        trace = state.trace.mark(q.features(step.obs), step.action, self.traces == "replacing")
        decay = jnp.where(step.done, 0.0, self.gamma * self.lambda_)
        params, trace = trace.apply(state.params, step_size(self, context) * error, decay)
        return TraceState(params, trace, control.promise(step, next_action)), td_metrics(error)


class QLambda(MarkSettings):
    """Watkins's Q(λ): Q-learning with traces that an exploring action cuts (section 12.10)."""

    init = _start
    initial_memory = control.no_promise
    revise_memory = control.pass_promise
    act = control.act_as_promised

    def update(
        self, key: Array, context: Context, state: TraceState, rollout: Transition
    ) -> tuple[TraceState, Metrics]:
        """As in SARSA(λ), but δ is Q-learning's, and z is cleared unless a′ is greedy."""
        q, step = Values(self.basis, context.env, state.params), only_step(context.env, rollout)
        next_action = control.choose(self, key, context, state.params, step.next_obs)
        q_tm1, best = q.at(step.obs, step.action), q.allowed(step.next_obs).max()
        error = td_error(q_tm1, step, self.gamma, best)
        trace = state.trace.mark(q.features(step.obs), step.action, self.traces == "replacing")
        explores = q.at(step.next_obs, next_action) < best
        decay = jnp.where(step.done | explores, 0.0, self.gamma * self.lambda_)
        params, trace = trace.apply(state.params, step_size(self, context) * error, decay)
        return TraceState(params, trace, control.promise(step, next_action)), td_metrics(error)


class TrueOnlineSarsa(EpsilonSettings, TraceSettings):
    """True online SARSA(λ): equals the online λ-return (van Seijen et al., 2016; section 12.7)."""

    def init(self, key: Array, context: Context) -> TraceState:
        """Starts from the initial value, with z = 0 and q_old = 0."""
        return _start(self, key, context)._replace(q_old=jnp.float32(0))

    initial_memory = control.no_promise
    revise_memory = control.pass_promise
    act = control.act_as_promised

    def update(
        self, key: Array, context: Context, state: TraceState, rollout: Transition
    ) -> tuple[TraceState, Metrics]:
        """Takes z ← z + (1 − α z·x) x, and w ← w + α (δ + q − q_old) z − α (q − q_old) x."""
        q, step = Values(self.basis, context.env, state.params), only_step(context.env, rollout)
        next_action = control.choose(self, key, context, state.params, step.next_obs)
        q_tm1, q_t = q.held(step.obs, step.action), q.held(step.next_obs, next_action)
        error = losses.td_learning(q_tm1, step.reward, step.discount(self.gamma), q_t)
        x, alpha, change = q.features(step.obs), step_size(self, context), q_tm1 - state.q_old
        trace = state.trace.add(x, step.action, 1 - alpha * state.trace.dot(x, step.action))
        decay = jnp.where(step.done, 0.0, self.gamma * self.lambda_)
        params, trace = trace.apply(state.params, alpha * (error + change), decay)
        params = weights.add(params, x, step.action, -alpha * change)
        promise, q_old = control.promise(step, next_action), jnp.where(step.done, 0.0, q_t)
        return TraceState(params, trace, promise, q_old), td_metrics(error)


class TDLambda(PolicySettings, TraceSettings):
    """Semi-gradient TD(λ) prediction, with accumulating traces (sections 12.2 and 12.9)."""

    init = _start
    act = prediction.follow_policy

    def update(
        self, key: Array, context: Context, state: TraceState, rollout: Transition
    ) -> tuple[TraceState, Metrics]:
        """Takes the steps z ← ρ (γ λ z + x) and w ← w + α δ z."""
        v, step = Values(self.basis, context.env, state.params), only_step(context.env, rollout)
        ratio = prediction.importance_ratio(self, context.env, step)
        error = td_error(v.at(step.obs), step, self.gamma, v.at(step.next_obs))
        trace, rate = state.trace.add(v.features(step.obs), 0), ratio * step_size(self, context)
        decay = ratio * jnp.where(step.done, 0.0, self.gamma * self.lambda_)
        params, trace = trace.apply(state.params, rate * error, decay)
        return TraceState(params, trace), td_metrics(error)
