"""One-step TD prediction."""

import jax.numpy as jnp
from jax import Array

from rljax.agents.linear.base import Incremental, LinearState, td_metrics
from rljax.agents.linear.prediction import Prediction
from rljax.arrays import computed_once
from rljax.linear import weights
from rljax.settings import NON_NEGATIVE, setting
from rljax.types import Context, Environment, Metrics, Transition


class TD0(Prediction, Incremental):
    """Semi-gradient TD(0) prediction (Sutton, 1988; sections 6.1, 9.3 and 11.1)."""

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """Takes the step w ← w + α ρ δ x."""
        env = context.env
        error = self.td_error(env, state.params, step)
        change = self.step_size(context) * self.ratio(env, step) * error
        params = weights.add(state.params, self.encode(env, step.obs), 0, change)
        return LinearState(params), td_metrics(error)


class TDC(Prediction, Incremental):
    """TD with gradient correction: converges off-policy too (Sutton et al., 2009; section 11.7)."""

    correction_ratio: float = setting(
        1.0, "The step size of the second weights, as a multiple of α.", NON_NEGATIVE
    )

    def init_extra(self, env: Environment, params: Array) -> Array:
        """The second weights, which predict the TD error."""
        return jnp.zeros_like(params)

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """Takes the steps w ← w + α ρ (δ x - γ x' x·v) and v ← v + β ρ (δ - x·v) x."""
        env = context.env
        x, next_x = self.encode(env, step.obs), self.encode(env, step.next_obs)
        error = computed_once(self.td_error(env, state.params, step))
        expected = computed_once(weights.values(state.extra, x)[0])
        rate = self.step_size(context) * self.ratio(env, step)
        direction = x.times(error).plus(next_x, -step.discount(self.gamma) * expected)
        params = weights.add(state.params, direction, 0, rate)
        second = weights.add(state.extra, x, 0, self.correction_ratio * rate * (error - expected))
        return LinearState(params, second), td_metrics(error)
