"""Training that is measured after each episode, as textbooks plot it."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rljax import envs, fusing, loop, tracing, workers
from rljax.arrays import put
from rljax.errors import InputError
from rljax.settings import INT32_MAX
from rljax.sweep import layout
from rljax.sweep.compiler import compile_later, device_for
from rljax.sweep.grid import Grid
from rljax.sweep.groups import as_array
from rljax.sweep.programs import Problem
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
    if grid.agent.rollout_size != 1:
        raise InputError("train_episodes needs num_envs and rollout_length to be 1")
    if total_steps is None and getattr(agent, "epsilon_start", 0) != getattr(
        agent, "epsilon_end", 0
    ):
        raise InputError(
            "ε cannot fall without total_steps; give that, or epsilon_start=epsilon_end"
        )
    if episodes < 1:
        raise InputError(f"episodes must be positive, not {episodes}")
    device = device_for(grid.agent, jax.local_devices()[0])
    problem = jax.device_put(jax.tree.map(as_array, (grid.agent, grid.env)), device)
    count = min(len(grid.seeds), layout.count_cores())
    size = -(-len(grid.seeds) // count)
    shares = np.resize(np.array(grid.seeds, np.uint32), (count, size))

    def run(share: np.ndarray) -> PyTree:
        return jax.device_get(program(problem, share, np.int32(total_steps or INT32_MAX)))

    shapes = jax.tree.structure(problem), tuple(map(jax.typeof, jax.tree.leaves(problem)))
    with tracing.afresh():
        program = _compile(*shapes, size, episodes, measure, device)
    parts = workers.run(functools.partial(run, share) for share in shares)
    return jax.tree.map(lambda *x: np.concatenate(x)[: len(grid.seeds)], *parts)


def _compile(
    structure: Any, leaves: Any, num_seeds: int, episodes: int, measure: Measure, device: Any
) -> Any:
    def run(problem: Problem, total_steps: Array, seed: Array) -> PyTree:
        def play(index: Array, carry: tuple[loop.LoopState, PyTree]) -> Any:
            state, totals = jax.lax.while_loop(
                lambda position: position[1].episodes == 0,
                lambda position: loop.advance(*problem, position[0], 1, position[1]),
                (carry[0], nothing),
            )
            measured = measure(state.agent.params, totals)
            return state, jax.tree.map(lambda log, x: put(log, x, index), carry[1], measured)

        state = loop.init(*problem, seed, total_steps)
        nothing = loop.zero_totals(*problem, state)
        like = jax.eval_shape(measure, state.agent.params, nothing)
        log = jax.tree.map(lambda x: jnp.zeros((episodes, *x.shape), x.dtype), like)
        return jax.lax.fori_loop(0, episodes, play, (state, log))[1]

    def runs(problem: Any, seeds: Array, total_steps: Array) -> PyTree:
        if device.platform != "cpu":
            return jax.vmap(run, (None, None, 0))(problem, total_steps, seeds)
        return jax.lax.map(lambda seed: fusing.fused(run, problem, total_steps, seed), seeds)

    sharding = jax.sharding.make_single_device_sharding(device)
    specs = [jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding) for leaf in leaves]
    seeds = jax.ShapeDtypeStruct((num_seeds,), jnp.uint32)
    jitted = jax.jit(runs, keep_unused=True)
    traced = jitted.trace(jax.tree.unflatten(structure, specs), seeds, np.int32(1))
    return compile_later(traced, device)()
