"""Dyna: Sutton (1990), and Sutton and Barto (2018), sections 8.2 to 8.4."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax import keys, planning, policies
from rljax.agents.linear.base import Control, Incremental, LinearState
from rljax.arrays import for_each, put, take
from rljax.errors import InputError
from rljax.planning import Agenda, TableModel, backups
from rljax.planning.table import MOST_STATES
from rljax.settings import NON_NEGATIVE, POSITIVE, UNIT, setting
from rljax.spaces import Discrete
from rljax.types import Context, Environment, Metrics, Step, Transition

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


class DynaQ(_Planning):
    """Dyna-Q: Q-learning from each real step, and then from steps that its model draws."""

    def init_extra(self, env: Environment, params: Array) -> Recollection:
        """Nothing is visited."""
        visited = jnp.zeros(len(params) + 1, jnp.int32)
        return Recollection(self.empty_model(env), visited, jnp.int32(0))

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """Updates the model, and then the Q-table."""
        known = self.remember(key, state.extra, step)
        q = self.improve(key, context, state.params, known, step, _tried_action)
        return LinearState(q, known), state.extra.model.errors(step)

    def remember(self, key: Array, known: Recollection, step: Transition) -> Recollection:
        """Adds a real step to the model."""
        return known._replace(
            model=known.model.add(key, step, self.forgetting)[0],
            visited=put(known.visited, step.obs, known.num_visited),
            num_visited=known.num_visited + ~known.model.tried(step.obs).any(),
        )

    def improve(
        self,
        key: Array,
        context: Context,
        q: Array,
        known: Recollection,
        step: Transition,
        imagine: Callable[[Array, Recollection, Array], tuple[Array, ArrayLike]],
    ) -> Array:
        """Learns from the real step, and from random visited states.

        `imagine(key, known, obs)` gives the action to plan with there, and a bonus for it.
        """
        model, rate = known.model, self.step_size(context)
        real = Step(step.next_obs, step.reward, step.terminated, step.truncated)
        q = backups.learn_from(model, q, step.obs, step.action, real, self.gamma, rate)

        def plan(index: Array, is_real: Array, q: Array) -> Array:
            # One hash serves: the model takes its first number, and the action its second.
            step_key = jax.random.fold_in(key, index)
            obs = take(known.visited, keys.below(step_key, known.num_visited, (3,))[2])
            action, bonus = imagine(step_key, known, obs)
            return planning.q_backup(
                step_key, model, q, obs, obs, action, self.gamma, is_real * rate, bonus
            )

        return for_each(jnp.int32(self.planning_steps), plan, q)


def _tried_action(key: Array, known: Recollection, obs: Array) -> tuple[Array, float]:
    return _any_action(key, known.model, known.model.tried(obs)), 0.0


def _any_action(key: Array, model: TableModel, among: Array | None) -> Array:
    return policies.epsilon_greedy(key, jnp.zeros(model.action_space.n), 1.0, among)


class Tables(NamedTuple):
    """Dyna-Q+'s two Q-tables, each `[S, A]`."""

    plain: Array  # Dyna-Q's. It is the one that is evaluated and reported.
    hopeful: Array  # With the bonus. It is the one that explores.


class DynaQPlus(DynaQ):
    """Dyna-Q+: Dyna-Q that plans to try again what it has long left untried."""

    bonus: float = setting(
        1e-3, "κ: an action left untried for τ steps earns κ√τ more in plans.", NON_NEGATIVE
    )

    def init(self, key: Array, context: Context) -> LinearState:
        """Every action counts as tried at the start."""
        q, known, *_ = super().init(key, context)
        return LinearState(Tables(q, q), known._replace(tried_at=jnp.zeros_like(q, jnp.int32)))

    def values(self, env: Environment, params: Tables, obs: Array) -> Array:
        """The estimates without the bonus."""
        return take(params.plain, obs)

    def choose(self, key: Array, context: Context, params: Tables, obs: Array) -> Array:
        """Follows the bonus in training."""
        followed = params._replace(plain=params.hopeful) if context.training else params
        return super().choose(key, context, followed, obs)

    def learn(
        self, key: Array, context: Context, state: LinearState, step: Transition
    ) -> tuple[LinearState, Metrics]:
        """The hopeful table plans with any allowed action, even one that was never tried."""
        tried_at = put(state.extra.tried_at, context.steps, step.obs, step.action)

        def imagine(key: Array, known: Recollection, obs: Array) -> tuple[Array, Array]:
            action = _any_action(key, known.model, known.model.action_mask(obs))
            return action, self.bonus * jnp.sqrt(context.steps - take(tried_at, obs, action))

        (plain, known, *_), metrics = super().learn(
            key, context, state._replace(params=state.params.plain), step
        )
        hopeful = self.improve(key, context, state.params.hopeful, known, step, imagine)
        return LinearState(Tables(plain, hopeful), known._replace(tried_at=tried_at)), metrics


class PrioritizedSweeping(_Planning):
    """Plans backwards from each surprise, wherever a value would change the most."""

    learning_rate = 1.0
    learning_rate_decay = 0.0

    planning_steps: int = setting(10, "The most backups for each real step.", POSITIVE)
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
        model, is_new, replaced = old.add_and_report(key, step, self.forgetting)
        pair = step.obs * q.shape[1] + step.action
        agenda = agenda.link(is_new, pair, step.next_obs, replaced)
        agenda = agenda.review(model, q, pair, self.gamma)
        q, agenda = planning.prioritized_sweep(
            model,
            q,
            agenda,
            self.planning_steps,
            self.gamma,
            self.threshold,
            self.step_size(context),
        )
        return LinearState(q, (model, agenda)), old.errors(step)
