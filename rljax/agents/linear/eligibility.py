"""TD methods with eligibility traces. A trace is cleared whenever an episode ends."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax import losses, policies
from rljax.agents.linear.base import Committing, Incremental, LinearState, td_metrics
from rljax.agents.linear.prediction import Prediction
from rljax.arrays import computed_once, take
from rljax.linear import weights
from rljax.linear.features import Active
from rljax.linear.traces import Trace
from rljax.settings import UNIT, setting
from rljax.types import Context, Environment, Metrics, PyTree, Transition


class _Traced(Incremental):
    lambda_: float = setting(0.9, "λ, the decay of the traces.", UNIT)

    def init_extra(self, env: Environment, params: Array) -> PyTree:
        space = env.observation_space
        return Trace.empty(params.shape, self.encode(env, jnp.zeros(space.shape, space.dtype)))

    def _decay(self, cut: Array) -> Array:
        return jnp.where(cut, 0.0, self.gamma * self.lambda_)


class _Marking(_Traced):
    traces: str = setting(
        "replacing",
        "How a visit marks the trace. Traces of dense features always accumulate.",
        choices=("replacing", "accumulating"),
    )

    def _credit(
        self,
        context: Context,
        state: LinearState,
        x: Active,
        action: ArrayLike,
        error: Array,
        cut: Array,
    ) -> tuple[LinearState, Metrics]:
        """Marks the visit, takes the step w ← w + α δ z, and decays or cuts the trace."""
        error = computed_once(error)
        if self.traces == "replacing" and x.indices is not None:
            x = x._replace(values=x.values - state.extra.at(x, action))
        trace = state.extra.add(x, action)
        params, trace = trace.apply(state.params, self.step_size(context) * error, self._decay(cut))
        return state._replace(params=params, extra=trace), td_metrics(error)


class SarsaLambda(Committing, _Marking):
    """SARSA(λ): spreads each TD error over the recent steps (section 12.7)."""

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """Credits the trace with SARSA's error."""
        state, a_t = self.commit(key, context, state, step)
        x = self.encode(context.env, step.obs)
        q_tm1 = weights.values(state.params, x)
        q_t = self.values(context.env, state.params, step.next_obs)
        error = losses.sarsa(q_tm1, step.action, step.reward, step.discount(self.gamma), q_t, a_t)
        return self._credit(context, state, x, step.action, error, step.done)


class QLambda(Committing, _Marking):
    """Watkins's Q(λ): Q-learning with traces that an exploring action cuts (section 12.10)."""

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """Credits the trace with Q-learning's error."""
        state, a_t = self.commit(key, context, state, step)
        x, mask = self.encode(context.env, step.obs), context.env.action_mask(step.next_obs)
        q_tm1 = weights.values(state.params, x)
        q_t = policies.mask_values(self.values(context.env, state.params, step.next_obs), mask)
        error = losses.q_learning(q_tm1, step.action, step.reward, step.discount(self.gamma), q_t)
        explores = take(q_t, a_t) < q_t.max()
        return self._credit(context, state, x, step.action, error, step.done | explores)


class TrueOnlineSarsa(Committing, _Traced):
    """True online SARSA(λ): equals the online λ-return (van Seijen et al., 2016; section 12.7)."""

    def init_extra(self, env: Environment, params: Array) -> tuple[Trace, Array]:
        """The Dutch trace, and the last step's estimate of this step's value."""
        return super().init_extra(env, params), jnp.float32(0)

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """Takes the step w ← w + α (δ + q - q_old) z - α (q - q_old) x."""
        state, a_t = self.commit(key, context, state, step)
        (trace, q_old), alpha = state.extra, self.step_size(context)
        x = self.encode(context.env, step.obs)
        q = take(weights.values(state.params, x), step.action)
        q_next = take(self.values(context.env, state.params, step.next_obs), a_t)
        q, q_next = computed_once(q), computed_once(q_next)
        error = losses.td_learning(q, step.reward, step.discount(self.gamma), q_next)

        overlap = (trace.at(x, step.action) * x.values).sum()
        trace = trace.add(x, step.action, computed_once(1 - alpha * overlap))
        params, trace = trace.apply(
            state.params, alpha * (error + q - q_old), self._decay(step.done)
        )
        params = weights.add(params, x, step.action, -alpha * (q - q_old))
        extra = trace, jnp.where(step.done, 0.0, q_next)
        return state._replace(params=params, extra=extra), td_metrics(error)


class TDLambda(Prediction, _Traced):
    """Semi-gradient TD(λ) prediction, with accumulating traces (sections 12.2 and 12.9)."""

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """Takes the steps z ← ρ (γ λ z + x) and w ← w + α δ z."""
        env = context.env
        error, ratio = computed_once(self.td_error(env, state.params, step)), self.ratio(env, step)
        trace = state.extra.add(self.encode(env, step.obs), 0)
        change, decay = self.step_size(context) * ratio * error, ratio * self._decay(step.done)
        return LinearState(*trace.apply(state.params, change, decay)), td_metrics(error)
