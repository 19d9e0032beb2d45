"""Least-squares methods, which solve for their weights and need no step size."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rljax import losses, policies, trees
from rljax.agents.linear.base import Control, Linear, LinearState, nan_if_invalid
from rljax.agents.linear.prediction import Prediction
from rljax.errors import InputError
from rljax.linear.features import Active
from rljax.linear.least_squares import Equations, for_actions
from rljax.replay import Replay
from rljax.settings import CAPACITY, POSITIVE, setting
from rljax.types import Context, Environment, Metrics, Transition, blank_transition

MAX_WEIGHTS = 10_000  # Solving takes their square in memory, and their cube in time.


class Batch(Linear):
    """Learns once for each long rollout."""

    num_envs: int = setting(10, "Environments that are stepped together.", POSITIVE, static=True)
    rollout_length: int = setting(
        500, "Steps of each environment between updates.", POSITIVE, static=True
    )

    def check(self, env: Environment) -> None:
        """Also refuses more weights than can be solved for."""
        super().check(env)
        if (size := math.prod(self.weights_shape(env))) > MAX_WEIGHTS:
            raise InputError(
                f"{type(self).__name__} takes at most {MAX_WEIGHTS:,} weights, and these features "
                f"need {size:,}; use fewer bins or a lower order"
            )

    def checked(self, env: Environment, rollout: Transition) -> Transition:
        """The rollout, whose rewards are NaN if an observation is invalid."""
        reward = nan_if_invalid(env.observation_space, rollout, rollout.reward)
        return rollout._replace(reward=reward)

    def encode_steps(self, env: Environment, steps: Transition) -> tuple[Active, Active]:
        """The features before and after `[N]` steps."""
        encode = jax.vmap(lambda obs: self.encode(env, obs))
        return encode(steps.obs), encode(steps.next_obs)


class BatchControl(Control, Batch):
    """Gathers a growing batch ε-greedily, and learns from all of it after each rollout."""

    buffer_size: int = setting(50_000, "Transitions that the batch holds.", CAPACITY, static=True)

    def check(self, env: Environment) -> None:
        """Also refuses a rollout that does not fit the batch."""
        super().check(env)
        Replay.check_room(self.buffer_size, env, self.rollout_size)

    def empty_batch(self, env: Environment) -> Replay:
        """Room for `buffer_size` transitions."""
        rows = Replay.rows_for(self.buffer_size, self.num_envs)
        return Replay.empty(blank_transition(env), rows, self.num_envs)


class _Ridged(Batch):
    ridge: float = setting(0.01, "Added to the diagonal of the sum over transitions.", POSITIVE)


class LSTD(Prediction, _Ridged):
    """Least-squares TD: the TD(0) fixed point of all its experience (section 9.8)."""

    def init(self, key: Array, context: Context) -> LinearState:
        """Starts with empty sums."""
        params = jnp.zeros(self.weights_shape(context.env), jnp.float32)
        return LinearState(
            params, Equations.empty(len(params)), residue=Equations.empty(len(params))
        )

    def update(
        self, key: Array, context: Context, state: LinearState, rollout: Transition
    ) -> tuple[LinearState, Metrics]:
        """Adds the rollout to the sums, and solves them."""
        env, steps = context.env, trees.flatten_rows(self.checked(context.env, rollout))
        x_tm1, x_t = self.encode_steps(env, steps)
        ratios = jax.vmap(self.ratio, (None, 0))(env, steps)
        discount = steps.discount(self.gamma)
        new = Equations.of_batch(len(state.params), x_tm1, steps.reward, discount, x_t, ratios)
        sums, residue = state.extra.plus(state.residue, new)
        params = sums.solve(self.ridge)[:, None]
        errors = jax.vmap(self.td_error, (None, None, 0))(env, params, steps)
        return LinearState(params, sums, residue=residue), {
            "td_loss": losses.l2_loss(errors).mean()
        }


class LSPI(BatchControl, _Ridged):
    """Least-squares policy iteration (Lagoudakis and Parr, 2003)."""

    num_iterations: int = setting(
        5, "Policies evaluated after each rollout.", POSITIVE, static=True
    )

    def init(self, key: Array, context: Context) -> LinearState:
        """Starts with zero weights and no experience."""
        env = context.env
        return LinearState(jnp.zeros(self.weights_shape(env), jnp.float32), self.empty_batch(env))

    def update(
        self, key: Array, context: Context, state: LinearState, rollout: Transition
    ) -> tuple[LinearState, Metrics]:
        """Evaluates the greedy policy by LSTD on state-action features, again and again."""
        env, replay = context.env, state.extra.add(self.checked(context.env, rollout))
        (steps, is_stored), num_actions = replay.everything(), state.params.shape[1]
        (x_tm1, x_t), discount = self.encode_steps(env, steps), steps.discount(self.gamma)
        taken = for_actions(x_tm1, steps.action, num_actions)

        def next_values(params: Array) -> Array:
            q_t = self.q_values(env, params, steps.next_obs)
            return policies.mask_values(q_t, jax.vmap(env.action_mask)(steps.next_obs))

        def evaluate_greedy(_: Any, params: Array) -> Array:
            greedy = for_actions(x_t, next_values(params).argmax(-1), num_actions)
            sums = Equations.of_batch(params.size, taken, steps.reward, discount, greedy, is_stored)
            return sums.solve(self.ridge).reshape(params.shape)

        params = jax.lax.fori_loop(0, self.num_iterations, evaluate_greedy, state.params)
        # A run that has diverged must not seem sound again once the batch has dropped the cause.
        params = trees.nan_unless(trees.all_finite(state.params), params)
        q_tm1 = self.q_values(env, params, steps.obs)
        errors = losses.q_learning(q_tm1, steps.action, steps.reward, discount, next_values(params))
        return LinearState(params, replay), {
            "td_loss": losses.l2_loss(errors).mean(where=is_stored)
        }
