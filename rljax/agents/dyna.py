"""Dyna: Sutton (1990), and Sutton and Barto (2018), sections 8.2 to 8.4."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rljax import planning, trees
from rljax.agents.q_learning import q_learning_step
from rljax.errors import InputError
from rljax.linear import control
from rljax.linear.settings import StepSettings, first_weights, step_size
from rljax.linear.values import Values, only_step
from rljax.parts.policies import EpsilonSettings
from rljax.planning import Agenda, TableModel
from rljax.planning.table import MOST_STATES, Visited
from rljax.settings import NON_NEGATIVE, POSITIVE, UNIT, setting
from rljax.spaces import Discrete, Masked, visible
from rljax.types import Context, Environment, Metrics, PyTree, Transition

_ASSUMED_OUTCOMES = 32


class DynaSettings(EpsilonSettings, StepSettings):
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


def _empty_model(agent: DynaSettings, env: Environment) -> TableModel:
    """Of the environment, it knows only the sizes and which actions are allowed."""
    (states, actions), table = agent.weights_shape(env), getattr(env, "table", None)
    outcomes = min(table.most_outcomes if table else _ASSUMED_OUTCOMES, 2 * states)
    allowed = jax.vmap(env.action_mask)(jnp.arange(states))
    if env.carries_mask:  # Each state's is noted when it is seen.
        allowed = jnp.ones((states, actions), bool)
    return TableModel.empty(states, actions, agent.max_outcomes or outcomes, allowed)


class DynaState(NamedTuple):
    """The Q-table, and what has been seen of the world."""

    params: PyTree
    model: TableModel
    visited: Visited
    tried_at: PyTree = None  # [S, A]: Dyna-Q+'s step count at each action's last try.


class DynaQ(DynaSettings):
    """Dyna-Q: Q-learning from each real step, and then from steps that its model draws."""

    def init(self, key: Array, context: Context) -> DynaState:
        """Starts with an empty model."""
        q = first_weights(self, context.env)
        return DynaState(q, _empty_model(self, context.env), Visited.empty(len(q)))

    act = control.act_epsilon_greedily

    def update(
        self, key: Array, context: Context, state: DynaState, rollout: Transition
    ) -> tuple[DynaState, Metrics]:
        """Adds the real step to the model, and then improves the Q-table."""
        model, step = state.model.note_masks(only_step(context.env, rollout))
        model, _ = model.add(key, step, self.forgetting)
        learned = DynaState(state.params, model, state.visited.add(step.obs, state.model))
        q = _learn_and_plan(self, key, context, learned, step)
        return learned._replace(params=q), state.model.errors(step)


def _learn_and_plan(
    agent: DynaSettings,
    key: Array,
    context: Context,
    state: DynaState,
    step: Transition,
    bonus: float | None = None,
) -> Array:
    """Q-learning from the real step, and then from `planning_steps` that the model draws.

    They start from random visited states, with actions that were tried there. With a `bonus` κ,
    any allowed action may be drawn, and one that was left untried for τ steps earns κ√τ more.
    """

    def learn(q: Array, step: Transition, alpha: Array) -> Array:
        if (
            context.env.carries_mask
            and (mask := state.model.action_mask(step.next_obs)) is not None
        ):
            step = step._replace(next_obs=Masked(step.next_obs, mask))
        return q_learning_step(Values(agent.basis, context.env, q), step, agent.gamma, alpha)[0]

    def plan(index: Array, is_due: Array, q: Array) -> Array:
        step = state.model.imagine(jax.random.fold_in(key, index), state.visited, bonus is None)
        if bonus is not None:
            waited = context.steps - trees.take(state.tried_at, step.obs, step.action)
            step = step._replace(reward=step.reward + bonus * jnp.sqrt(waited))
        return learn(q, step, is_due * alpha)

    alpha = step_size(agent, context)
    return trees.for_each(jnp.int32(agent.planning_steps), plan, learn(state.params, step, alpha))


class Tables(NamedTuple):
    """Dyna-Q+'s two Q-tables, each `[S, A]`."""

    plain: Array  # Dyna-Q's. It is the one that is evaluated and reported.
    with_bonus: Array  # It is the one that explores.


class DynaQPlus(DynaSettings):
    """Dyna-Q+: Dyna-Q that plans to try again what it has long left untried."""

    bonus: float = setting(
        1e-3, "κ: an action left untried for τ steps earns κ√τ more in plans.", NON_NEGATIVE
    )

    def init(self, key: Array, context: Context) -> DynaState:
        """Every action counts as tried at the start."""
        q, model = first_weights(self, context.env), _empty_model(self, context.env)
        return DynaState(Tables(q, q), model, Visited.empty(len(q)), jnp.zeros_like(q, jnp.int32))

    def values(self, env: Environment, params: Tables, obs: PyTree) -> Array:
        """The estimates without the bonus."""
        return trees.take(params.plain, visible(obs))

    def act(
        self, key: Array, context: Context, params: Tables, memory: None, obs: PyTree
    ) -> tuple[Array, None]:
        """Acts ε-greedily, and follows the bonus in training."""
        followed = params._replace(plain=params.with_bonus) if context.training else params
        return control.choose(self, key, context, followed, obs), None

    def update(
        self, key: Array, context: Context, state: DynaState, rollout: Transition
    ) -> tuple[DynaState, Metrics]:
        """Adds the real step to the model, and then improves both Q-tables."""
        model, step = state.model.note_masks(only_step(context.env, rollout))
        model, _ = model.add(key, step, self.forgetting)
        tried_at = trees.put(state.tried_at, context.steps, step.obs, step.action)
        seen = model, state.visited.add(step.obs, state.model), tried_at
        tables = (
            _learn_and_plan(self, key, context, DynaState(q, *seen), step, bonus)
            for q, bonus in zip(state.params, (None, self.bonus), strict=True)
        )
        return DynaState(Tables(*tables), *seen), state.model.errors(step)


class SweepingState(NamedTuple):
    """The Q-table, the model, and the queue of pairs that wait for a backup."""

    params: Array
    model: TableModel
    agenda: Agenda


class PrioritizedSweeping(DynaSettings):
    """Plans backwards from each surprise, wherever a value would change the most."""

    learning_rate = 1.0
    learning_rate_decay = 0.0

    planning_steps: int = setting(10, "The most backups for each real step.", POSITIVE)
    threshold: float = setting(1e-4, "θ: a TD error this small gets no backup.", NON_NEGATIVE)

    def init(self, key: Array, context: Context) -> SweepingState:
        """Starts with an empty model, and an empty queue."""
        model = _empty_model(self, context.env)
        return SweepingState(first_weights(self, context.env), model, Agenda.empty(model))

    act = control.act_epsilon_greedily

    def update(
        self, key: Array, context: Context, state: SweepingState, rollout: Transition
    ) -> tuple[SweepingState, Metrics]:
        """Updates the model, lets the step's own pair join the queue, and works the queue off."""
        q, alpha = state.params, step_size(self, context)
        model, step = state.model.note_masks(only_step(context.env, rollout))
        model, is_new, replaced = model.add_and_report(key, step, self.forgetting)
        pair = step.obs * q.shape[1] + step.action
        agenda = state.agenda.link(is_new, pair, step.next_obs, replaced)
        agenda = agenda.review(model, q, pair, self.gamma)
        q, agenda = planning.prioritized_sweep(
            model, q, agenda, self.planning_steps, self.gamma, self.threshold, alpha
        )
        return SweepingState(q, model, agenda), state.model.errors(step)
