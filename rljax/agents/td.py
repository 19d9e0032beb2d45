"""One-step TD prediction: learning the state values V of a fixed policy."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from rljax import losses
from rljax.linear import prediction, weights
from rljax.linear.prediction import PolicySettings, importance_ratio
from rljax.linear.settings import StepSettings, first_weights, step_size
from rljax.linear.values import LinearState, Values, only_step, td_error, td_metrics
from rljax.settings import NON_NEGATIVE, setting
from rljax.types import Context, Metrics, Transition


class TD0(PolicySettings, StepSettings):
    """Semi-gradient TD(0) prediction (Sutton, 1988; sections 6.1, 9.3 and 11.1)."""

    def init(self, key: Array, context: Context) -> LinearState:
        """Starts from the initial value."""
        return LinearState(first_weights(self, context.env))

    act = prediction.follow_policy

    def update(
        self, key: Array, context: Context, state: LinearState, rollout: Transition
    ) -> tuple[LinearState, Metrics]:
        """Takes the step w ← w + α ρ δ x, where δ = r + γ V(s′) − V(s)."""
        v, step = Values(self.basis, context.env, state.params), only_step(context.env, rollout)
        discount = step.discount(self.gamma)
        error = losses.td_learning(v.at(step.obs), step.reward, discount, v.at(step.next_obs))
        rate = step_size(self, context) * importance_ratio(self, context.env, step)
        return LinearState(v.add(step.obs, 0, rate * error)), td_metrics(error)


class TDCState(NamedTuple):
    """Two sets of weights, each `[F, 1]`."""

    params: Array  # w
    correction: Array  # v, which predicts the TD error.


class TDC(PolicySettings, StepSettings):
    """TD with gradient correction: converges off-policy too (Sutton et al., 2009; section 11.7)."""

    correction_ratio: float = setting(
        1.0, "The step size of the second weights, as a multiple of α.", NON_NEGATIVE
    )

    def init(self, key: Array, context: Context) -> TDCState:
        """Starts from the initial value, and expects no error."""
        params = first_weights(self, context.env)
        return TDCState(params, jnp.zeros_like(params))

    act = prediction.follow_policy

    def update(
        self, key: Array, context: Context, state: TDCState, rollout: Transition
    ) -> tuple[TDCState, Metrics]:
        """Takes the steps w ← w + α ρ (δ x − γ x′ x·v) and v ← v + β ρ (δ − x·v) x."""
        env, step = context.env, only_step(context.env, rollout)
        value, second = (Values(self.basis, env, each) for each in state)
        discount, expected = step.discount(self.gamma), second.held(step.obs)
        error = td_error(value.at(step.obs), step, self.gamma, value.at(step.next_obs))
        rate = step_size(self, context) * importance_ratio(self, env, step)
        x, next_x = value.features(step.obs), value.features(step.next_obs)
        params = weights.add(
            state.params, x.times(error).plus(next_x, -discount * expected), 0, rate
        )
        correction = second.add(step.obs, 0, self.correction_ratio * rate * (error - expected))
        return TDCState(params, correction), td_metrics(error)
