"""The three compiled programs of a sweep: start, train and score a block of runs."""

import dataclasses
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from rljax import fusing, keys, loop, memory, trees
from rljax.arrays import put, take
from rljax.evaluation import evaluate
from rljax.sweep.compiler import compile_later
from rljax.types import Agent, Environment, PyTree

# Sums move to the log this often, before float32 would start to drop small terms.
_FLUSH_ITERATIONS = 4096

type Problem = tuple[Agent, Environment]


class Carry(NamedTuple):
    """One run's state on the device."""

    state: loop.LoopState
    pending: loop.Totals  # Sums that are not yet in the log.
    log: loop.Totals  # [num_logs]


def _start(problem: Problem, seed: Array, total_steps: Array, *, num_logs: int) -> Carry:
    state = loop.init(*problem, seed, total_steps)
    totals = loop.zero_totals(*problem, state)
    return Carry(state, totals, jax.tree.map(lambda x: jnp.zeros(num_logs, x.dtype), totals))


def _train(problem: Problem, carry: Carry, clock: tuple[Array, Array]) -> Carry:
    """Runs from one iteration to another. Where the calls are cut changes no bit."""
    (start, stop, first_row), row_ends = clock

    def segment(position: tuple[Carry, Array]) -> tuple[Carry, Array]:
        (state, pending, log), row = position
        room = _FLUSH_ITERATIONS - state.iteration % _FLUSH_ITERATIONS
        to_flush = jnp.minimum(room, take(row_ends, row) - state.iteration)
        count = jnp.minimum(to_flush, stop - state.iteration)
        state, pending = loop.advance(*problem, state, count, pending)
        flush = count == to_flush
        log = jax.tree.map(
            lambda sums, x: put(sums, take(sums, row) + jnp.where(flush, x, 0), row), log, pending
        )
        pending = trees.select(flush, trees.zeros_like(pending), pending)
        return Carry(state, pending, log), row + (state.iteration == take(row_ends, row))

    # The host's clock is not vmapped, so conditions on it stay real branches.
    carry = carry._replace(state=carry.state._replace(iteration=start))
    return jax.lax.while_loop(lambda p: p[0].state.iteration < stop, segment, (carry, first_row))[0]


def _score(
    problem: Problem, run: tuple[PyTree, Array], iteration: Array, *, episodes: int
) -> tuple[Array, Array]:
    """The mean return, and whether it and the parameters are finite."""
    params, seed = run
    key = keys.make(seed, keys.Stream.EVALUATE, iteration)
    mean_return = evaluate(*problem, params, key, episodes).mean()
    return mean_return, trees.all_finite((mean_return, params))


@dataclasses.dataclass(frozen=True)
class Signature:
    """All that compiling depends on. Seeds and traced values are not part of it."""

    structure: Any  # The treedef of (agent, env), which holds their static fields.
    leaves: tuple[jax.ShapeDtypeStruct, ...]
    num_logs: int
    eval_episodes: int

    @property
    def problem(self) -> Problem:
        """An abstract agent and environment."""
        return jax.tree.unflatten(self.structure, self.leaves)


@functools.lru_cache(maxsize=64)
def abstract_carry(signature: Signature) -> Carry:
    """The shapes of one run's state, found without compiling or allocating."""
    start = functools.partial(_start, num_logs=signature.num_logs)
    return jax.eval_shape(start, signature.problem, _spec(jnp.uint32), _spec(jnp.int32))


class Programs(NamedTuple):
    """Each takes the problem, then what each run has of its own, then what the runs share."""

    start: Callable[..., Carry]
    train: Callable[..., Carry]
    score: Callable[..., tuple[Array, Array]]


@functools.lru_cache(maxsize=64)
def compile_programs(
    signature: Signature, width: int, swept: tuple[bool, ...], device: Any
) -> Programs:
    """Compiles for `width` runs, which differ in their seeds and in the leaves marked `swept`.

    A width above one is vmapped, and adds a leading axis to all that differs between runs.
    """
    runs = (width,) if width > 1 else ()
    sharding = jax.sharding.make_single_device_sharding(device)

    def placed(leading: tuple[int, ...], tree: PyTree) -> PyTree:
        return jax.tree.map(lambda x: _spec(x.dtype, leading + x.shape, sharding), tree)

    def trace(function: Callable[..., Any], own: PyTree, shared: PyTree, donate: Any = ()) -> Any:
        if runs:
            axes = jax.tree.unflatten(signature.structure, [0 if s else None for s in swept])
            function = jax.vmap(function, (axes, 0, None))
        leaves = [placed(runs * s, leaf) for leaf, s in zip(signature.leaves, swept, strict=True)]
        problem = jax.tree.unflatten(signature.structure, leaves)
        jitted = jax.jit(function, donate_argnums=donate, out_shardings=sharding)
        return jitted.trace(problem, placed(runs, own), placed((), shared))

    carry, seed, count = abstract_carry(signature), _spec(jnp.uint32), _spec(jnp.int32)
    clock = _spec(jnp.int32, (3,)), _spec(jnp.int32, (signature.num_logs,))
    start = functools.partial(_start, num_logs=signature.num_logs)
    is_single_cpu_run = device.platform == "cpu" and not runs
    train = functools.partial(fusing.fused, _train) if is_single_cpu_run else _train
    score = functools.partial(_score, episodes=signature.eval_episodes)

    parameter_bytes = width * memory.taken_by(carry.state.agent.params)

    def submit(traced: Any) -> Any:
        return pool.submit(compile_later(traced, device, parameter_bytes))

    with ThreadPoolExecutor() as pool:  # One program compiles while the next is traced.
        jobs = {
            "train": submit(trace(train, carry, clock, donate=1)),
            "start": submit(trace(start, seed, count)),
            "score": submit(trace(score, (carry.state.agent.params, seed), count)),
        }
    compiled = {name: job.result() for name, job in jobs.items()}
    scratch = max(program.memory_analysis().temp_size_in_bytes for program in compiled.values())
    memory.require(
        f"{'one run' if width == 1 else 'a block'}'s scratch space",
        scratch,
        memory.of_device(device),
    )
    return Programs(**compiled)


def _spec(dtype: Any, shape: tuple[int, ...] = (), sharding: Any = None) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)
