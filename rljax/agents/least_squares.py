"""Least-squares methods, which solve for their weights and need no step size."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rljax import losses, trees
from rljax.linear import control, prediction
from rljax.linear.least_squares import Equations, for_actions
from rljax.linear.prediction import PolicySettings
from rljax.linear.settings import BatchSettings, StoredBatchSettings
from rljax.linear.values import Values, checked
from rljax.parts.policies import EpsilonSettings
from rljax.replay import Replay
from rljax.settings import POSITIVE, setting
from rljax.types import Context, Metrics, PyTree, Transition


class RidgeSettings(BatchSettings):
    """What keeps the equations solvable."""

    ridge: float = setting(0.01, "Added to the diagonal of the sum over transitions.", POSITIVE)


class LSTDState(NamedTuple):
    """The weights, and the equations A w = b that they solve."""

    params: Array
    sums: Equations
    residue: Equations  # What rounding has left out of the sums.


class LSTD(PolicySettings, RidgeSettings):
    """Least-squares TD: the TD(0) fixed point of all its experience (section 9.8)."""

    def init(self, key: Array, context: Context) -> LSTDState:
        """Starts with empty sums."""
        params = jnp.zeros(self.weights_shape(context.env), jnp.float32)
        return LSTDState(params, Equations.empty(len(params)), Equations.empty(len(params)))

    act = prediction.follow_policy

    def update(
        self, key: Array, context: Context, state: LSTDState, rollout: Transition
    ) -> tuple[LSTDState, Metrics]:
        """Adds Σ ρ x (x − γ x′)ᵀ to A and Σ ρ r x to b, and solves A w = b."""
        env, steps = context.env, trees.flatten_rows(checked(context.env, rollout))
        encode = jax.vmap(Values(self.basis, env, state.params).features)
        x_tm1, x_t, discount = encode(steps.obs), encode(steps.next_obs), steps.discount(self.gamma)
        ratios = jax.vmap(lambda step: prediction.importance_ratio(self, env, step))(steps)
        new = Equations.of_batch(len(state.params), x_tm1, steps.reward, discount, x_t, ratios)
        sums, residue = state.sums.plus(state.residue, new)
        params = sums.solve(self.ridge)[:, None]
        v_tm1, v_t = (self.q_values(env, params, obs)[:, 0] for obs in (steps.obs, steps.next_obs))
        loss = losses.l2_loss(losses.td_learning(v_tm1, steps.reward, discount, v_t))
        return LSTDState(params, sums, residue), {"td_loss": loss.mean()}


class BatchState(NamedTuple):
    """What has been fitted, and the transitions that it was fitted to."""

    params: PyTree
    replay: Replay


class LSPI(EpsilonSettings, StoredBatchSettings, RidgeSettings):
    """Least-squares policy iteration (Lagoudakis and Parr, 2003)."""

    num_iterations: int = setting(
        5, "Policies evaluated after each rollout.", POSITIVE, static=True
    )

    def init(self, key: Array, context: Context) -> BatchState:
        """Starts with zero weights and no experience."""
        replay = Replay.of_transitions(context.env, self.buffer_size, self.num_envs)
        return BatchState(jnp.zeros(self.weights_shape(context.env), jnp.float32), replay)

    act = control.act_epsilon_greedily

    def update(
        self, key: Array, context: Context, state: BatchState, rollout: Transition
    ) -> tuple[BatchState, Metrics]:
        """Evaluates the greedy policy by LSTD on state-action features, again and again."""
        env, replay = context.env, state.replay.add(checked(context.env, rollout))
        (steps, is_stored), num_actions = replay.everything(), state.params.shape[1]
        encode = jax.vmap(Values(self.basis, env, state.params).features)
        x_t, discount = encode(steps.next_obs), steps.discount(self.gamma)
        taken = for_actions(encode(steps.obs), steps.action, num_actions)

        def next_values(params: Array) -> Array:
            return jax.vmap(Values(self.basis, env, params).allowed)(steps.next_obs)

        def evaluate_greedy(_: Any, params: Array) -> Array:
            greedy = for_actions(x_t, next_values(params).argmax(-1), num_actions)
            sums = Equations.of_batch(params.size, taken, steps.reward, discount, greedy, is_stored)
            return sums.solve(self.ridge).reshape(params.shape)

        params = jax.lax.fori_loop(0, self.num_iterations, evaluate_greedy, state.params)
        # A run that has diverged must not seem sound again once the batch has dropped the cause.
        params = trees.nan_unless(trees.all_finite(state.params), params)
        q_tm1 = self.q_values(env, params, steps.obs)
        errors = losses.q_learning(q_tm1, steps.action, steps.reward, discount, next_values(params))
        return BatchState(params, replay), {"td_loss": losses.l2_loss(errors).mean(where=is_stored)}
