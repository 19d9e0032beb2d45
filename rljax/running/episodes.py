"""Training that is measured after each episode, as textbooks plot it."""

import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rljax import envs, loop
from rljax._xla import callbacks
from rljax._xla.arrays import put
from rljax.errors import InputError
from rljax.running.sweep.grid import Grid
from rljax.running.sweep.groups import as_array, group_variants
from rljax.running.sweep.options import Budget
from rljax.running.sweep.programs import Problem, Target, suitable_device
from rljax.settings import INT32_MAX
from rljax.system import workers
from rljax.types import Agent, Environment, PyTree

type Measure = Callable[[PyTree, loop.Totals], PyTree]


def _episode_return(params: PyTree, totals: loop.Totals) -> Array:
    return totals.episode_return


def train_episodes(
    agent: Agent,
    env: Environment | str,
    episodes: int,
    seeds: Iterable[int] = (0,),
    measure: Measure = _episode_return,
    total_steps: int | None = None,
) -> Any:
    """Trains an agent of one environment for whole episodes, and measures it after each.

    Args:
        agent: One whose rollout is a single step, as a tabular agent's is.
        env: An environment, or its name.
        episodes: How many each run plays.
        seeds: One run for each.
        measure: A pure function of the parameters and of the episode's `loop.Totals`. By default
            it gives the episode's return.
        total_steps: The length of the agent's schedules. Without it, the learning rate stays as it
            starts, and ε must be constant.

    Returns:
        What `measure` gives, as NumPy arrays that lead with `[seed, episode]`.
    """
    grid = Grid(agent, envs.make(env) if isinstance(env, str) else env, seeds, {})
    if getattr(agent, "rollout_size", None) != 1:
        raise InputError("train_episodes needs an agent whose num_envs and rollout_length are 1")
    first, last = (getattr(agent, name, 0) for name in ("epsilon_start", "epsilon_end"))
    if total_steps is None and first != last and not callable(first):
        raise InputError(
            "ε cannot fall without total_steps; give that, or epsilon_start=epsilon_end"
        )
    if episodes < 1:
        raise InputError(f"episodes must be positive, not {episodes}")
    (group,) = group_variants(grid.variants, np.ones(1, int), Budget()).values()
    device = suitable_device(group.signature, jax.local_devices()[0])
    width = 1 if device.platform == "cpu" else len(grid.seeds)
    target = Target(group.signature, width, group.swept, device)
    play = target.batched(functools.partial(_play, episodes, measure), is_long=True)
    length = np.int32(total_steps or INT32_MAX)
    (program,) = workers.run([target.prepare(play, np.uint32(0), length)])
    problem = jax.device_put(jax.tree.map(as_array, (grid.variants[0].agent, grid.env)), device)

    def run(seeds: np.ndarray) -> PyTree:
        logs = jax.device_get(program(problem, seeds if width > 1 else seeds[0], length))
        return logs if width > 1 else jax.tree.map(lambda x: x[None], logs)

    blocks = np.array(grid.seeds, np.uint32).reshape(-1, width)
    with contextlib.closing(grid.env), callbacks.original_errors():
        jobs = (functools.partial(run, seeds) for seeds in blocks)
        parts = workers.run(jobs, workers.count_cores())
    return jax.tree.map(lambda *x: np.concatenate(x), *parts)


def _play(episodes: int, measure: Measure, problem: Problem, seed: Array, steps: Array) -> PyTree:
    def play_one(index: Array, carry: tuple[loop.LoopState, PyTree]) -> Any:
        state, totals = jax.lax.while_loop(
            lambda position: position[1].episodes == 0,
            lambda position: loop.advance(*problem, position[0], 1, position[1]),
            (carry[0], nothing),
        )
        measured = measure(state.agent.params, totals)
        return state, jax.tree.map(lambda log, x: put(log, x, index), carry[1], measured)

    state = loop.init(*problem, seed, steps)
    nothing = loop.zero_totals(*problem, state)
    like = jax.eval_shape(measure, state.agent.params, nothing)
    log = jax.tree.map(lambda x: jnp.zeros((episodes, *x.shape), x.dtype), like)
    return jax.lax.fori_loop(0, episodes, play_one, (state, log))[1]
