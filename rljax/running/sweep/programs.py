"""The compiled programs of a sweep, which start, train and evaluate a block of runs."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rljax import evaluation, keys, loop, trees
from rljax._xla import compiler, fusing, store, tracing
from rljax._xla.arrays import is_key, put, take
from rljax.evaluation import Evaluation, Manner
from rljax.running.sweep import debugging
from rljax.settings import INT32_MAX
from rljax.system import workers
from rljax.types import Agent, Environment, PyTree

type Problem = tuple[Agent, Environment]


class Carry(NamedTuple):
    """One run's state on the device."""

    state: loop.LoopState
    pending: loop.Totals  # The sums of the row that is under way.
    log: loop.Totals  # [num_logs]
    diverged_row: Array  # The first row at whose end the weights were found not to be finite.


class Clock(NamedTuple):
    """The iterations that one call trains for."""

    span: Any  # [3]: the first iteration, the one to stop before, and the first one's row.
    row_ends: Any  # [num_logs]

    @classmethod
    def between(cls, start: int, stop: int, row_ends: np.ndarray) -> Clock:
        """From the iteration `start` up to `stop`."""
        row = np.searchsorted(row_ends, start, "right")
        return cls(np.array([start, stop, row], np.int32), row_ends)

    def halves(self) -> list[Clock]:
        """The same iterations as two calls; none if there is only one iteration."""
        start, stop, _ = self.span.tolist()
        spans = (start, (start + stop) // 2), ((start + stop) // 2, stop)
        return [self.between(*span, self.row_ends) for span in spans if stop - start > 1]


def _start(
    problem: Problem, run: tuple[Array, PyTree], total_steps: Array, *, like: Carry
) -> Carry:
    seed, params = run
    state = loop.begin(*problem, seed, total_steps, is_key(like.state.seed))
    if params is not None:
        state = state._replace(agent=_with_params(state.agent, params))
    return Carry(state, *trees.zeros_like((like.pending, like.log)), jnp.int32(INT32_MAX))


def _with_params(state: Any, params: PyTree) -> Any:
    """Replaces a new state's parameters, and any target network that is the very same object."""

    def is_drawn(node: Any) -> bool:
        return node is state.params

    return jax.tree.map(lambda node: params if is_drawn(node) else node, state, is_leaf=is_drawn)


def _train(problem: Problem, carry: Carry, clock: Clock) -> Carry:
    """Runs from one iteration to another. Where the calls are cut changes no bit."""
    start, stop, first_row = clock.span

    def train_row(position: tuple[Carry, Array]) -> tuple[Carry, Array]:
        (state, pending, log, diverged_row), row = position
        row_end = take(clock.row_ends, row)
        count = jnp.minimum(row_end, stop) - state.iteration
        state, pending = loop.advance(*problem, state, count, pending)
        is_whole = state.iteration == row_end
        whole = trees.select(is_whole, pending, trees.zeros_like(pending))._replace(residues=())
        log = jax.tree.map(lambda sums, x: put(sums, take(sums, row) + x, row), log, whole)
        # Reading a large table takes long, so only a metric that is not finite is cause to look.
        is_sound = jax.lax.cond(
            trees.all_finite(whole.metrics),
            lambda: True,
            lambda: trees.all_finite(problem[0].learned_parameters(state.agent)),
        )
        diverged_row = jnp.minimum(diverged_row, jnp.where(is_sound, INT32_MAX, row))
        pending = trees.select(is_whole, trees.zeros_like(pending), pending)
        return Carry(state, pending, log, diverged_row), row + is_whole

    # The host's clock is not vmapped, so conditions on it stay real branches.
    first = carry._replace(state=carry.state._replace(iteration=start)), first_row
    return jax.lax.while_loop(lambda at: at[0].state.iteration < stop, train_row, first)[0]


def _begin_evaluation(
    problem: Problem, state: loop.LoopState, iteration: Array, *, episodes: int
) -> tuple[Evaluation, Array]:
    """The episodes, and whether the weights are finite. If they are not, nothing is played."""
    key = keys.make(state.seed, keys.Stream.EVALUATE, iteration)
    begun = evaluation.begin(*problem, key, episodes, state.episodes)
    is_sound = trees.all_finite(problem[0].learned_parameters(state.agent))
    return begun._replace(done=begun.done | ~is_sound), is_sound


def _evaluate(
    problem: Problem, run: tuple[PyTree, Evaluation], until: Array, *, manner: Manner
) -> Evaluation:
    return evaluation.play(*problem, *run, until, manner)


def _abandon(
    problem: Problem, run: tuple[loop.LoopState, Array], iteration: Array
) -> tuple[loop.LoopState, Array]:
    return loop.abandon(*problem, run[0]._replace(iteration=iteration), run[1]), run[1]


@dataclasses.dataclass(frozen=True)
class Signature:
    """All that tracing depends on. Seeds and traced values are not part of it."""

    structure: Any  # The treedef of (agent, env), which holds their static fields.
    leaves: tuple[jax.ShapeDtypeStruct, ...]
    num_logs: int
    eval_episodes: int
    manner: Manner
    has_initial_params: bool
    revision: int  # Of the code, which may have changed since the last sweep.
    debugging: str | None

    @property
    def problem(self) -> Problem:
        """An abstract agent and environment."""
        return jax.tree.unflatten(self.structure, self.leaves)

    @property
    def key(self) -> Any:
        """What tells it from the signatures of other processes that run the same code."""
        return (
            self.structure,
            str(self.leaves),
            dataclasses.astuple(dataclasses.replace(self, structure=None, leaves=(), revision=0)),
        )


@functools.lru_cache(maxsize=64)
def abstract_carry(signature: Signature) -> Carry:
    """The shapes of one run's state, found without compiling or allocating."""
    with tracing.afresh(signature.revision):
        shapes = functools.partial(loop.shapes, *signature.problem)
        state, totals = store.remembered(("shapes", signature.key), shapes)
    log = jax.tree.map(lambda x: _spec(x.dtype, (signature.num_logs,)), totals)
    return Carry(state, totals, log._replace(residues=()), _spec(jnp.int32))


class Programs(NamedTuple):
    """Each takes the problem, then what each run has of its own, then what the runs share."""

    train: Callable[..., Carry]
    start: Callable[..., Carry]
    begin_evaluation: Callable[..., tuple[Evaluation, Array]]
    evaluate: Callable[..., Evaluation]
    scratch_bytes: int = 0  # The most that one call needs besides its arguments.


@functools.lru_cache(maxsize=64)
def is_table_job(signature: Signature) -> bool:
    """Whether the training loop has no matrix products."""

    def look() -> bool:
        iterate = jax.make_jaxpr(functools.partial(loop.advance, iterations=1))
        program = iterate(*signature.problem, abstract_carry(signature).state)
        return compiler.lacks_products(program.jaxpr)

    with tracing.afresh(signature.revision):
        return store.remembered(("products", signature.key), look)


def suitable_device(signature: Signature, device: Any) -> Any:
    """`device`, or another view of it that suits what the training loop does."""
    return device if signature.debugging else compiler.device_for(is_table_job(signature), device)


class Target(NamedTuple):
    """What programs are compiled for: `width` runs, which differ in the leaves marked `swept`.

    A width above one is vmapped, and adds a leading axis to all that differs between runs.
    """

    signature: Signature
    width: int
    swept: tuple[bool, ...]
    device: Any

    def batched(self, function: Callable[..., Any], is_long: bool = False) -> Callable[..., Any]:
        """`function(problem, own, shared)` for every run. A long loop may become one kernel."""
        if self.width > 1:
            axes = [0 if differs else None for differs in self.swept]
            return jax.vmap(function, (jax.tree.unflatten(self.signature.structure, axes), 0, None))
        can_fuse = is_long and self.device.platform == "cpu" and not self.signature.debugging
        return functools.partial(fusing.fused, function) if can_fuse else function

    def prepare(self, batched: Any, own: PyTree, shared: PyTree, donate: Any = ()) -> Any:
        """Traces a function for one run's arguments. The result compiles it, on any thread."""
        runs, signature = (self.width,) * (self.width > 1), self.signature
        sharding = jax.sharding.make_single_device_sharding(self.device)

        def placed(leading: tuple[int, ...], tree: PyTree) -> PyTree:
            return jax.tree.map(lambda x: _spec(x.dtype, leading + x.shape, sharding), tree)

        leaves = [placed(runs * s, x) for x, s in zip(signature.leaves, self.swept, strict=True)]
        problem = jax.tree.unflatten(signature.structure, leaves)
        jitted = jax.jit(batched, donate_argnums=donate, out_shardings=sharding, keep_unused=True)
        with tracing.afresh(signature.revision):
            traced = jitted.trace(problem, placed(runs, own), placed((), shared))
            return compiler.compile_later(traced, self.device)


@functools.lru_cache(maxsize=64)
def compile_programs(target: Target) -> Programs:
    """The four programs of a block."""
    signature = target.signature
    carry = abstract_carry(signature)
    begin_one = functools.partial(_begin_evaluation, episodes=signature.eval_episodes)
    evaluate = functools.partial(_evaluate, manner=signature.manner)
    others: Any = functools.partial(_start, like=carry), begin_one, evaluate
    train = target.batched(_train, is_long=True)
    functions = Programs._make([train, *map(target.batched, others), 0])
    if signature.debugging == "jax_disable_jit":
        return functions

    def jobs() -> Iterator[Callable[[], Any]]:
        """One program compiles while the next is traced."""
        count = _spec(jnp.int32)
        clock = Clock(_spec(jnp.int32, (3,)), _spec(jnp.int32, (signature.num_logs,)))
        yield target.prepare(functions.train, carry, clock, () if signature.debugging else 1)
        given = carry.state.agent.params if signature.has_initial_params else None
        yield target.prepare(functions.start, (_spec(jnp.uint32), given), count)
        yield target.prepare(functions.begin_evaluation, carry.state, count)
        begun, _ = jax.eval_shape(begin_one, signature.problem, carry.state, count)
        yield target.prepare(functions.evaluate, (carry.state.agent.params, begun), count)

    with tracing.afresh(signature.revision):
        key = "programs", signature.key, target.width, target.swept
        compiled = store.remembered(key, lambda: workers.run(jobs()), target.device)
    scratch = max(program.memory_analysis().temp_size_in_bytes for program in compiled)
    if signature.debugging:
        halves = Clock.halves, None, None, None
        compiled = list(
            map(debugging.watching_for_nans, compiled, functions[:4], halves, strict=True)
        )
    return Programs._make([*compiled, scratch])


@functools.lru_cache(maxsize=64)
def compile_abandon(target: Target) -> Callable[..., tuple[loop.LoopState, Array]]:
    """The program that starts lost episodes again. Most runs never need it."""
    state = abstract_carry(target.signature).state
    is_lost = _spec(jnp.bool, state.episodes.length.shape)
    return target.prepare(target.batched(_abandon), (state, is_lost), _spec(jnp.int32), donate=1)()


def _spec(dtype: Any, shape: tuple[int, ...] = (), sharding: Any = None) -> Any:
    return jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)
