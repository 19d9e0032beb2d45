"""The outcomes of an action: all of them where a model lists them, and otherwise a sample."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rljax._xla.arrays import take
from rljax.planning.model import Model
from rljax.types import Environment, PyTree, Step

type Outcomes = tuple[Array, PyTree, Step]  # Probabilities, next states and steps, each `[K, ...]`.


class Chance(NamedTuple):
    """How to find what may follow an action in one model."""

    outcomes: Callable[[Array, PyTree, Array], Outcomes]  # Of a key, a state and an action.
    count: int  # type: ignore[assignment]  # K, the number of outcomes that a call gives.
    is_sampled: bool  # Whether further calls would make an average over them more exact.


def chance_in(model: Model, state: PyTree, num_outcomes: int) -> Chance:
    """Lists an action's outcomes if there are at most `num_outcomes`, and else draws that many.

    A model that draws no random numbers has one outcome. Of `state`, only the shapes matter.
    """
    key, action = jax.random.key(0), jnp.int32(0)
    if (listing := _listing(model)) is not None:
        count = len(jax.eval_shape(listing, key, state, action)[0])
        if count <= num_outcomes:
            return Chance(listing, count, is_sampled=False)
    count = num_outcomes if num_outcomes > 1 and _uses_key(model, state) else 1

    def draw(key: Array, state: PyTree, action: Array) -> Outcomes:
        drawn = jax.vmap(model.step, (0, None, None))(jax.random.split(key, count), state, action)
        return jnp.full(count, 1 / count, jnp.float32), *drawn

    return Chance(draw, count, is_sampled=count > 1)


def blank_state(env: Environment) -> PyTree:
    """The shapes and types of the environment's state."""
    return jax.eval_shape(env.reset, jax.random.key(0))[0]


def is_predictable(env: Environment) -> bool:
    """Whether an observation and an action are sure to fix the next step.

    They are if the environment shows its whole state, and its steps draw no random numbers.
    """

    def shows_all(key: Array, state: PyTree) -> Array | None:
        state, step = env.step(key, state, jnp.int32(0))
        return step.obs if getattr(state, "world", None) is step.obs else None

    state = blank_state(env)
    is_shown = jax.eval_shape(shows_all, jax.random.key(0), state) is not None
    return is_shown and not _uses_key(env, state)


def _listing(model: Any) -> Callable[[Array, PyTree, Array], Outcomes] | None:
    """The function that gives all outcomes with their probabilities, if the model has one."""
    if _steps_by_table(model):
        return functools.partial(_table_rows, model)
    if isinstance(model, Environment) or not hasattr(model, "distribution"):
        return None

    def listing(key: Array, state: Array, action: Array) -> Outcomes:
        probs, steps = model.distribution(state, action)
        return probs, steps.obs, steps

    return listing


def _table_rows(env: Any, key: Array, state: Any, action: Array) -> Outcomes:
    table, pair = env.table, state.world * env.table.shape[1] + action
    rows = take(table.first, pair) + jnp.arange(table.most_outcomes)
    last = take(table.first, pair + 1) - 1
    probs, world, reward, terminated = (
        jnp.asarray(column)[jnp.minimum(rows, last)]
        for column in (table.probability, table.next_state, table.reward, table.terminated)
    )
    time = jnp.full_like(world, state.time + 1)
    steps = Step(world, reward, terminated, time >= env.max_steps)
    return jnp.where(rows <= last, probs, 0), state._replace(world=world, time=time), steps


def _steps_by_table(model: Any) -> bool:
    """Whether it is a `FiniteEnvironment` to whose steps no subclass adds anything, like noise."""
    finite = [kind for kind in type(model).__mro__ if "tabulate" in vars(kind)]
    return bool(finite) and all(
        getattr(type(model), name, None) is getattr(finite[-1], name, False)
        for name in ("step", "move", "observe")
    )


def _uses_key(model: Model, state: PyTree) -> bool:
    """Whether any result of the model's `step` is computed from its key."""
    program = jax.make_jaxpr(model.step)(jax.random.key(0), state, jnp.int32(0)).jaxpr
    random = {id(program.invars[0])}
    for operation in program.eqns:
        if not random.isdisjoint(map(id, operation.invars)):
            random.update(map(id, operation.outvars))
    return not random.isdisjoint(map(id, program.outvars))
