"""Fitted Q-iteration: Ernst et al. (2005), "Tree-based batch mode reinforcement learning".

The regressions run outside JAX, in `rljax.linear.fitted_q_iteration`.
"""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from rljax import losses
from rljax.agents.least_squares import BatchState
from rljax.errors import InputError
from rljax.linear import control, datasets
from rljax.linear.datasets import REGRESSORS, Dataset
from rljax.linear.fitted import Regressor
from rljax.linear.settings import StoredBatchSettings
from rljax.linear.values import checked
from rljax.parts import policies
from rljax.parts.policies import EpsilonSettings
from rljax.replay import Replay
from rljax.settings import POSITIVE, setting
from rljax.types import Context, Environment, Metrics, PyTree, Transition


class FittedQ(EpsilonSettings, StoredBatchSettings):
    """Fitted Q-iteration over any regressor with `fit` and `predict`."""

    regressor: str | Regressor = setting("linear", "What fits the features.", choices=REGRESSORS)
    num_iterations: int = setting(20, "Regressions after each rollout.", POSITIVE, static=True)

    def init(self, key: Array, context: Context) -> BatchState:
        """Starts with no data, where every value is zero."""
        replay = Replay.of_transitions(context.env, self.buffer_size, self.num_envs)
        size, width = len(replay.everything()[1]), self.weights_shape(context.env)[0]
        return BatchState(Dataset.empty(size, width), replay)

    def values(self, env: Environment, params: Dataset, obs: PyTree) -> Array:
        """What the regressor predicts at one observation, `[A]`."""
        inputs = self.basis.dense(env.observation_space, obs)
        return params.predict(self.regressor, env.action_space.size, inputs)

    act = control.act_epsilon_greedily

    def update(
        self, key: Array, context: Context, state: BatchState, rollout: Transition
    ) -> tuple[BatchState, Metrics]:
        """Adds the rollout to the batch, and regresses on r + γ max Q(s′, ·) again and again."""
        env, replay = context.env, state.replay.add(checked(context.env, rollout))
        (steps, is_stored), num_actions = replay.everything(), env.action_space.size
        encode = jax.vmap(functools.partial(self.basis.dense, env.observation_space))
        actions, discount = jnp.where(is_stored, steps.action, -1), steps.discount(self.gamma)
        batch = encode(steps.obs), actions, steps.reward, discount, encode(steps.next_obs)
        allowed = jax.vmap(env.action_mask)(steps.next_obs)
        fit = state.params.iterate(self.regressor, num_actions, self.num_iterations, batch, allowed)
        q_tm1, q_t = (self.q_values(env, fit, obs) for obs in (steps.obs, steps.next_obs))
        q_t = policies.mask_values(q_t, allowed)
        loss = losses.l2_loss(losses.q_learning(q_tm1, steps.action, steps.reward, discount, q_t))
        return BatchState(fit, replay), {"td_loss": loss.mean(where=is_stored)}

    def check(self, env: Environment) -> None:
        """Also refuses a regressor that is not installed, or that lacks a method."""
        super().check(env)
        built = datasets.built(self.regressor)
        if isinstance(built, type) or not (hasattr(built, "fit") and hasattr(built, "predict")):
            raise InputError(f"a regressor needs fit and predict, on an instance, not {built!r}")
