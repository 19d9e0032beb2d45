"""Methods that wait for rewards: n steps of them, or a whole episode's.

An episode that a time limit cuts short is completed with the estimate at its last observation.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from rljax import losses, policies, sums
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
            params, residue, visits, loss, steps_left = learner
            x = self.encode(context.env, obs)
            error = target - take(weights.values(params, x), action)
            share = jnp.where(step.terminated, 0, jnp.exp(steps_left * jnp.log(self.gamma)))
            alpha, visits = self._rate(context, visits, obs, action, is_real, share)
            error = jnp.where(is_real, error, 0)
            if residue is None:
                params = weights.add(params, x, action, alpha * error)
            else:
                params, residue = weights.add_compensated(params, residue, x, action, alpha * error)
            return (
                params,
                residue,
                visits,
                sums.add(loss[0], loss[1], losses.l2_loss(error)),
                steps_left - is_real,
            )

        final_value = jnp.where(step.terminated, 0, v_t)
        window, no_loss = window.push(step, ratio), (jnp.float32(0), jnp.float32(0))
        learner = state.params, state.residue, visits, no_loss, window.size
        window, (params, residue, visits, (loss, _), _), count = window.settle(
            step.done, final_value, self.gamma, learn, learner
        )
        mean_loss = loss / jnp.maximum(count, 1)
        metrics = {"td_loss": mean_loss, "updates": count, "averaged": jnp.bool(True)}
        return state._replace(params=params, extra=(window, visits), residue=residue), metrics

    def _rate(
        self,
        context: Context,
        visits: PyTree,
        obs: Array,
        action: Array,
        is_real: Array,
        share: Array,
    ) -> tuple[Array, PyTree]:
        """The step size for a return in which an estimate has the weight `share`."""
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
    # [S, A], for a sample average: how many returns' worth was only the estimate at a time limit.
    estimated: Array | None = None
    estimated_residue: Array | None = None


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

    def init(self, key: Array, context: Context) -> LinearState:
        # An average of millions of returns moves by less than a float32 can show.
        state = super().init(key, context)
        return state._replace(residue=jnp.zeros_like(state.params))

    def init_extra(self, env: Environment, params: Array) -> tuple[Window, _Visits | None]:
        window = Window.empty(env.observation_space, env.max_steps)
        if not (self.first_visit or self.sample_average):
            return window, None
        zeros = jnp.zeros(params.shape, jnp.int32)
        estimated = jnp.zeros_like(params) if self.sample_average else None
        return window, _Visits(zeros, zeros, estimated, estimated)

    def _rate(
        self,
        context: Context,
        visits: PyTree,
        obs: Array,
        action: Array,
        is_real: Array,
        share: Array,
    ) -> tuple[Array, PyTree]:
        if visits is None:
            return self.step_size(context), None
        count, latest = take(visits.number, obs, action), take(visits.latest, obs, action)
        counts = is_real & ((latest != context.steps) | (not self.first_visit))
        visits = visits._replace(
            number=put(visits.number, count + counts, obs, action),
            latest=put(visits.latest, jnp.where(counts, context.steps, latest), obs, action),
        )
        if not self.sample_average:
            return counts * self.step_size(context), visits
        # An estimate is no sample. Counting it as one would hold the average near its start.
        x, tables = self.encode(context.env, obs), (visits.estimated, visits.estimated_residue)
        total, residue = weights.add_compensated(*tables, x, action, jnp.where(counts, share, 0))
        samples = take(visits.number, obs, action) - take(total, obs, action)
        rate = counts / jnp.maximum(samples, 1)
        return rate, visits._replace(estimated=total, estimated_residue=residue)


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
