"""Methods that wait for rewards: n steps of them, or a whole episode's.

An episode that a time limit cuts short is completed with the estimate at its last observation.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from rljax import losses, policies
from rljax.agents.linear.base import Committing, Control, Incremental, LinearState
from rljax.agents.linear.prediction import Prediction
from rljax.arrays import put, take
from rljax.errors import InputError
from rljax.linear import weights
from rljax.linear.features import OneHot
from rljax.linear.window import Window
from rljax.settings import POSITIVE, setting
from rljax.types import Context, Environment, Metrics, PyTree, Transition


class _Waiting(Incremental):
    def _settle(
        self, context: Context, state: LinearState, step: Transition, ratio: Array, v_t: Array
    ) -> tuple[LinearState, Metrics]:
        """Takes the step w ← w + α (G - q) x for every return G that `step` completes."""
        window, visits = state.extra

        def learn(
            learner: tuple, obs: Array, action: Array, target: Array, is_real: Array
        ) -> tuple:
            params, visits, loss = learner
            x = self.encode(context.env, obs)
            error = target - take(weights.values(params, x), action)
            alpha, visits = self._rate(context, visits, obs, action, is_real)
            error = jnp.where(is_real, error, 0)
            return (
                weights.add(params, x, action, alpha * error),
                visits,
                loss + losses.l2_loss(error),
            )

        final_value, learner = jnp.where(step.terminated, 0, v_t), (state.params, visits, 0.0)
        window, (params, visits, loss), count = window.push(step, ratio).settle(
            step.done, final_value, self.gamma, learn, learner
        )
        mean_loss = loss / jnp.maximum(count, 1)
        metrics = {"td_loss": mean_loss, "updates": count, "averaged": jnp.bool(True)}
        return state._replace(params=params, extra=(window, visits)), metrics

    def _rate(
        self, context: Context, visits: PyTree, obs: Array, action: Array, is_real: Array
    ) -> tuple[Array, PyTree]:
        return self.step_size(context), visits


class NStepSarsa(Committing, _Waiting):
    """n-step SARSA: between SARSA and Monte Carlo (sections 7.2 and 10.2)."""

    n_step: int = setting(4, "Rewards before bootstrapping.", POSITIVE, static=True)

    def init_extra(self, env: Environment, params: Array) -> tuple[Window, None]:
        """Room for n steps."""
        return Window.empty(env.observation_space, min(self.n_step, env.max_steps)), None

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """Bootstraps from the action that it will take next."""
        state, a_t = self.commit(key, context, state, step)
        v_t = take(self.values(context.env, state.params, step.next_obs), a_t)
        return self._settle(context, state, step, jnp.float32(1), v_t)


class _Visits(NamedTuple):
    number: Array  # [S, A]
    latest: Array  # [S, A]; the step at which the last visit was settled.


class _MonteCarlo(_Waiting):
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
        super().check(env)
        if (self.first_visit or self.sample_average) and self.basis != OneHot():
            raise InputError("first_visit and sample_average count visits, so they need a table")

    def init_extra(self, env: Environment, params: Array) -> tuple[Window, _Visits | None]:
        zeros, counts = jnp.zeros(params.shape, jnp.int32), self.first_visit or self.sample_average
        window = Window.empty(env.observation_space, env.max_steps)
        return window, _Visits(zeros, zeros) if counts else None

    def _rate(
        self, context: Context, visits: PyTree, obs: Array, action: Array, is_real: Array
    ) -> tuple[Array, PyTree]:
        if visits is None:
            return self.step_size(context), None
        count, latest = (take(table, obs, action) for table in visits)
        counts = is_real & ((latest != context.steps) | (not self.first_visit))
        visits = _Visits(
            put(visits.number, count + counts, obs, action),
            put(visits.latest, jnp.where(counts, context.steps, latest), obs, action),
        )
        return counts * (
            1 / (count + 1) if self.sample_average else self.step_size(context)
        ), visits


class MonteCarloControl(Control, _MonteCarlo):
    """On-policy Monte Carlo control: learns from whole episodes (section 5.4)."""

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """Waits for the episode's end."""
        q_t = self.values(context.env, state.params, step.next_obs)
        mask = context.env.action_mask(step.next_obs)
        v_t = (policies.epsilon_greedy_probs(q_t, self.epsilon(context), mask) * q_t).sum()
        return self._settle(context, state, step, jnp.float32(1), v_t)


class MonteCarloPrediction(Prediction, _MonteCarlo):
    """Monte Carlo prediction; with features, gradient Monte Carlo (sections 5.1, 5.9 and 9.3)."""

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """Waits for the episode's end."""
        v_t, ratio = (
            self.values(context.env, state.params, step.next_obs)[0],
            self.ratio(context.env, step),
        )
        return self._settle(context, state, step._replace(action=jnp.int32(0)), ratio, v_t)
