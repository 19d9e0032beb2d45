"""Dyna: Sutton (1990), and Sutton and Barto (2018), sections 8.2 to 8.4."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax import keys, planning, policies, schedules
from rljax.agents.linear.base import Control, Incremental, LinearState
from rljax.agents.linear.one_step import QLearning
from rljax.arrays import for_each, put, take
from rljax.errors import InputError
from rljax.planning import Agenda, TableModel
from rljax.planning.table import MOST_STATES
from rljax.settings import NON_NEGATIVE, POSITIVE, UNIT, setting
from rljax.spaces import Discrete
from rljax.types import Context, Environment, Metrics, Transition

_ASSUMED_OUTCOMES = 32


class _Planning(Control, Incremental):
    """A Q-table, and a table of what each action has led to."""

    planning_steps: int = setting(10, "Backups from the model for each real step.", NON_NEGATIVE)
    forgetting: float = setting(
        0.0, "The share of an action's older outcomes that each new one erases.", UNIT
    )
    max_outcomes: int | None = setting(
        None,
        f"Outcomes kept for each action; by default all of a finite MDP's, or {_ASSUMED_OUTCOMES}.",
        POSITIVE,
        static=True,
    )

    def unused_settings(self) -> dict[str, str]:
        """Those of features, since this is a table."""
        return dict.fromkeys(["bins", "num_tilings", "order"], "experiments.linear")

    def check(self, env: Environment) -> None:
        """Also refuses anything but a table."""
        space, name = env.observation_space, type(self).__name__
        if not isinstance(space, Discrete) or self.features != "one_hot":
            raise InputError(
                f"{name} needs discrete observations and one_hot features; PETS does not"
            )
        if space.n > MOST_STATES:
            raise InputError(f"{name} takes at most {MOST_STATES:,} states, not {space.n:,}")
        super().check(env)

    def empty_model(self, env: Environment) -> TableModel:
        """Of the environment, it knows only the sizes and which actions are allowed."""
        (states, actions), table = self.weights_shape(env), getattr(env, "table", None)
        outcomes = min(table.most_outcomes if table else _ASSUMED_OUTCOMES, 2 * states)
        allowed = jax.vmap(env.action_mask)(jnp.arange(states))
        return TableModel.empty(states, actions, self.max_outcomes or outcomes, allowed)


class Recollection(NamedTuple):
    """What Dyna-Q keeps beside its Q-table."""

    model: TableModel
    visited: Array  # [S + 1]: the states that were acted in come first.
    num_visited: Array
    tried_at: Array | None = None  # [S, A]: Dyna-Q+'s step count at each action's last try.


class DynaQ(_Planning, QLearning):
    """Dyna-Q: Q-learning from each real step, and then from steps that its model draws."""

    def init_extra(self, env: Environment, params: Array) -> Recollection:
        """Nothing is visited."""
        visited = jnp.zeros(len(params) + 1, jnp.int32)
        return Recollection(self.empty_model(env), visited, jnp.int32(0))

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """Learns, updates the model, and plans from random states and actions that it has met."""
        state, metrics = super().learn(key, context, state, step)
        metrics |= state.extra.model.errors(step)
        known = self.remember(key, context, state.extra, step)

        def plan(index: Array, is_real: Array, q: Array) -> Array:
            # One hash serves: the model takes its first number, and the action its second.
            step_key = jax.random.fold_in(key, index)
            obs = take(known.visited, keys.below(step_key, known.num_visited, (3,))[2])
            action, bonus = self.imagine(step_key, context, known, obs)
            rate = jnp.where(is_real, self.step_size(context), 0)
            return planning.q_backup(
                step_key, known.model, q, obs, obs, action, self.gamma, rate, bonus
            )

        q = for_each(jnp.int32(self.planning_steps), plan, state.params)
        return LinearState(q, known), metrics

    def remember(
        self, key: Array, context: Context, known: Recollection, step: Transition
    ) -> Recollection:
        """Adds a real step to the model."""
        return known._replace(
            model=known.model.add(key, step, self.forgetting)[0],
            visited=put(known.visited, step.obs, known.num_visited),
            num_visited=known.num_visited + ~known.model.tried(step.obs).any(),
        )

    def imagine(
        self, key: Array, context: Context, known: Recollection, obs: Array
    ) -> tuple[Array, ArrayLike]:
        """An action to plan with, and a bonus for it: one that was tried, and none."""
        tried = known.model.tried(obs)
        return policies.epsilon_greedy(key, jnp.zeros(len(tried)), 1.0, tried), 0.0


class DynaQPlus(DynaQ):
    """Dyna-Q+: Dyna-Q that plans to try again what it has long left untried."""

    bonus: float = setting(
        1e-3, "κ: an action left untried for τ steps earns κ√τ more in plans.", NON_NEGATIVE
    )
    bonus_fraction: float | None = setting(
        0.5, "The share of the run over which κ falls to zero; none keeps it.", UNIT
    )

    def init_extra(self, env: Environment, params: Array) -> Recollection:
        """Every action counts as tried at the start."""
        return super().init_extra(env, params)._replace(tried_at=jnp.zeros_like(params, jnp.int32))

    def remember(
        self, key: Array, context: Context, known: Recollection, step: Transition
    ) -> Recollection:
        """Also notes the time."""
        assert known.tried_at is not None
        tried_at = put(known.tried_at, context.steps, step.obs, step.action)
        return super().remember(key, context, known, step)._replace(tried_at=tried_at)

    def imagine(
        self, key: Array, context: Context, known: Recollection, obs: Array
    ) -> tuple[Array, ArrayLike]:
        """Any allowed action, even one that was never tried."""
        assert known.tried_at is not None
        allowed, weight = known.model.action_mask(obs), jnp.float32(self.bonus)
        action = policies.epsilon_greedy(key, jnp.zeros(known.tried_at.shape[1]), 1.0, allowed)
        if self.bonus_fraction is not None:
            weight = schedules.anneal(weight, 0.0, context.progress, self.bonus_fraction)
        return action, weight * jnp.sqrt(context.steps - take(known.tried_at, obs, action))


class PrioritizedSweeping(_Planning):
    """Plans backwards from each surprise, wherever a value would change the most."""

    learning_rate = 1.0
    learning_rate_decay = 0.0

    threshold: float = setting(1e-4, "θ: a TD error this small gets no backup.", NON_NEGATIVE)

    def init_extra(self, env: Environment, params: Array) -> tuple[TableModel, Agenda]:
        """The model, and an empty queue."""
        model = self.empty_model(env)
        return model, Agenda.empty(model)

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """Updates the model, and lets the step's own pair join the queue."""
        (old, agenda), q = state.extra, state.params
        model, is_new = old.add(key, step, self.forgetting)
        pair = step.obs * q.shape[1] + step.action
        agenda = agenda.link(is_new, pair, step.next_obs).review(model, q, pair, self.gamma)
        q, agenda = planning.sweep(
            model,
            q,
            agenda,
            self.planning_steps,
            self.gamma,
            self.threshold,
            self.step_size(context),
        )
        return LinearState(q, (model, agenda)), old.errors(step)
