"""The one training loop: collect a `[time, env]` rollout, then let the agent learn from it.

`init` and `advance` are pure, so they can go under `jit`, `vmap` and `grad`.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from rljax import keys, trees
from rljax._xla import tracing
from rljax._xla.arrays import is_key
from rljax.errors import InputError
from rljax.keys import Stream
from rljax.parts import sums
from rljax.parts.views import seen_by
from rljax.settings import INT32_MAX, at_step, traceable
from rljax.types import (
    Actor,
    Agent,
    AgentState,
    Context,
    Environment,
    Metrics,
    PyTree,
    Transition,
    random_action,
)


class Episode(NamedTuple):
    """An episode under way in one environment."""

    env_state: PyTree
    obs: PyTree
    memory: PyTree
    reward_sum: Array
    length: Array
    reward_residue: Array  # What rounding has left out of `reward_sum`.


class LoopState(NamedTuple):
    """Everything that a run needs in order to go on."""

    seed: Array  # A uint32, or one of JAX's own keys if the run needs those.
    iteration: Array
    total_steps: Array
    agent: AgentState
    episodes: Episode  # [env]


class Totals(NamedTuple):
    """Sums over some iterations."""

    episodes: Array  # Episodes that ended.
    episode_return: Array
    episode_length: Array
    updates: Array
    metrics: Metrics  # The agent's own, summed over its updates.
    residues: tuple[Array, ...] = ()  # What rounding has left out of the float sums.

    def add(self, new: Totals) -> Totals:
        """These sums and the `new` ones together."""
        floats, structure = jax.tree.flatten((self.episode_return, self.metrics))
        terms = jax.tree.leaves((new.episode_return, new.metrics))
        pairs = map(sums.add, floats, self.residues, terms, strict=True)
        added, residues = zip(*pairs, strict=True)
        episode_return, metrics = jax.tree.unflatten(structure, added)
        return Totals(
            self.episodes + new.episodes,
            episode_return,
            self.episode_length + new.episode_length,
            self.updates + new.updates,
            metrics,
            residues,
        )


def begin_episode(agent: Actor, context: Context, key: Array) -> Episode:
    """Resets one environment, and the agent's memory of it."""
    return new_episode(agent, context, *context.env.reset(key))


def new_episode(agent: Actor, context: Context, env_state: PyTree, obs: PyTree) -> Episode:
    """The episode that a reset has started."""
    zero, memory = jnp.float32(0), at_step(agent, context.steps).initial_memory(context)
    return Episode(env_state, obs, memory, zero, jnp.int32(0), zero)


def restart(
    agent: Actor, context: Context, reset_keys: Array, is_due: Array, episodes: Episode
) -> Episode:
    """Starts a new episode in the environments that are marked. All three lead with `[env]`."""

    def restart_one(key: Array, is_due: Array, episode: Episode) -> Episode:
        env_state, obs = context.env.reset_if(is_due, key, episode.env_state)
        fresh, old = new_episode(agent, context, None, obs), episode._replace(env_state=None)
        return trees.select(is_due, fresh, old)._replace(env_state=env_state)

    return trees.map_rows(restart_one, reset_keys, is_due, episodes)


def abandon(agent: Agent, env: Environment, state: LoopState, is_lost: Array) -> LoopState:
    """Starts some episodes, `[env]`, again between two iterations. Nothing counts them."""
    context = Context(seen_by(agent, env), state.iteration * agent.rollout_size, state.total_steps)
    key = keys.make(state.seed, Stream.RESTART, state.iteration)
    reset_keys = jax.random.split(key, agent.num_envs)
    episodes = restart(agent, context, reset_keys, is_lost, state.episodes)
    return state._replace(agent=agent.cut_short(state.agent, is_lost), episodes=episodes)


def take_step(
    agent: Actor, context: Context, params: PyTree, act_key: Array, env_key: Array, episode: Episode
) -> tuple[Episode, Transition]:
    """Acts once in one environment, without resetting it."""
    context = context.replace(env_state=episode.env_state)
    agent = at_step(agent, context.steps)
    action, memory = agent.act(act_key, context, params, episode.memory, episode.obs)
    if context.epsilon:
        coin, pick = jax.random.split(jax.random.fold_in(env_key, 0))
        is_random = jax.random.uniform(coin) < context.epsilon
        other = random_action(pick, context.env, episode.obs).astype(action.dtype)
        action = jnp.where(is_random, other, action)
    env_state, step = context.env.step(env_key, episode.env_state, action)
    length = episode.length + 1
    truncated = step.truncated | (length >= context.env.max_steps)
    reward_sum, residue = sums.add(episode.reward_sum, episode.reward_residue, step.reward)
    return (
        Episode(env_state, step.obs, memory, reward_sum, length, residue),
        Transition(episode.obs, action, step.reward, step.obs, step.terminated, truncated, memory),
    )


def init(agent: Agent, env: Environment, seed: ArrayLike, total_steps: ArrayLike) -> LoopState:
    """Starts a run. `total_steps` sets the length of its schedules."""
    if not isinstance(total_steps, jax.core.Tracer) and not 0 < np.max(total_steps) <= INT32_MAX:
        raise InputError(f"total_steps must be from 1 to {INT32_MAX:,}, not {total_steps}")
    return begin(agent, env, seed, total_steps, is_key(shapes(agent, env)[0].seed))


def shapes(agent: Agent, env: Environment) -> tuple[LoopState, Totals]:
    """The shapes of a run's state and of its sums, found without compiling or allocating."""

    def trace(needs_jax_keys: bool) -> tuple[LoopState, Totals]:
        start = functools.partial(begin, needs_jax_keys=needs_jax_keys)
        state = jax.eval_shape(start, agent, env, np.uint32(0), np.int32(1))
        return state, jax.eval_shape(zero_totals, agent, env, state)

    agent = traceable(agent)
    return with_suitable_keys(trace)


def with_suitable_keys[T](trace: Callable[[bool], T]) -> T:
    """Calls `trace(needs_jax_keys)` for our own keys and, if that fails, for JAX's."""
    with tracing.afresh(), jax.disable_jit(False):
        # A fault that our keys did not cause is raised again by the second try.
        with contextlib.suppress(NotImplementedError, TypeError, ValueError):
            return trace(False)
        return trace(True)


def begin(
    agent: Agent, env: Environment, seed: ArrayLike, total_steps: ArrayLike, needs_jax_keys: bool
) -> LoopState:
    """`init`, for a caller who knows from `shapes` which kind of key the run needs."""
    seed, total_steps = jnp.asarray(seed, jnp.uint32), jnp.asarray(total_steps, jnp.int32)
    seed = jax.random.key(seed) if needs_jax_keys else seed
    context = Context(seen_by(agent, env), jnp.int32(0), total_steps)
    reset_keys = jax.random.split(keys.make(seed, Stream.FIRST_RESET), agent.num_envs)
    return LoopState(
        seed=seed,
        iteration=jnp.int32(0),
        total_steps=total_steps,
        agent=at_step(agent, context.steps).init(keys.make(seed, Stream.AGENT_INIT), context),
        episodes=trees.map_rows(functools.partial(begin_episode, agent, context), reset_keys),
    )


def advance(
    agent: Agent,
    env: Environment,
    state: LoopState,
    iterations: ArrayLike,
    totals: Totals | None = None,
) -> tuple[LoopState, Totals]:
    """Runs some iterations, each of `agent.rollout_size` steps and one `agent.update`.

    Splitting the iterations over several calls changes nothing. Reverse-mode gradients need
    `iterations` to be a Python integer.

    Returns:
        The new state, and the sums over these iterations, added to `totals` if that is given.
    """

    def iterate(_: Array, carry: tuple[LoopState, Totals]) -> tuple[LoopState, Totals]:
        state, new = _iterate(traceable(agent), env, carry[0])
        return state, carry[1].add(new)

    with tracing.afresh():
        totals = zero_totals(agent, env, state) if totals is None else totals
        return jax.lax.fori_loop(0, iterations, iterate, (state, totals))


def zero_totals(agent: Agent, env: Environment, state: LoopState) -> Totals:
    """The sums over no iterations."""
    with tracing.afresh(), jax.disable_jit(False):
        like = jax.eval_shape(_iterate, traceable(agent), env, state)[1]
    residues = tuple(jax.tree.leaves((like.episode_return, like.metrics)))
    return trees.zeros_like(like._replace(residues=residues))


@functools.partial(jax.jit, inline=True)  # So that it is traced once.
def _iterate(agent: Agent, env: Environment, state: LoopState) -> tuple[LoopState, Totals]:
    env = seen_by(agent, env)

    def collect(episodes: Episode, steps: Array) -> tuple[Episode, tuple[Transition, PyTree]]:
        context = Context(env, steps, state.total_steps)

        def keys_for(purpose: Stream) -> Array:
            make_key = functools.partial(keys.make, state.seed, purpose)
            return trees.map_rows(make_key, steps + jnp.arange(agent.num_envs))

        step = functools.partial(take_step, agent, context, state.agent.params)
        episodes, transition = trees.map_rows(
            step, keys_for(Stream.ACT), keys_for(Stream.STEP), episodes
        )
        done = transition.done
        ended = done, jnp.where(done, episodes.reward_sum, 0), jnp.where(done, episodes.length, 0)
        episodes = jax.lax.cond(
            done.any(),
            lambda: restart(agent, context, keys_for(Stream.RESET), done, episodes),
            lambda: episodes,
        )
        return episodes, (transition, ended)

    stride = agent.rollout_size
    clock = state.iteration * stride + jnp.arange(0, stride, agent.num_envs, jnp.int32)
    episodes, (rollout, ended) = trees.scan_rows(collect, state.episodes, clock)

    key = keys.make(state.seed, Stream.UPDATE, state.iteration)
    context = Context(env, (state.iteration + 1) * stride, state.total_steps)
    agent = at_step(agent, context.steps)
    learned, metrics = agent.update(key, context, state.agent, rollout)
    episodes = episodes._replace(memory=agent.revise_memory(learned, episodes.memory))

    count, episode_return, episode_length = (x.sum() for x in ended)
    metrics = dict(metrics)
    updates = jnp.asarray(metrics.pop("updates", 1), jnp.int32)
    weight = jnp.where(metrics.pop("averaged", False), updates, 1)
    # A mean over no updates may be NaN, and counts for nothing.
    metrics = {name: jnp.where(weight, weight * jnp.float32(x), 0) for name, x in metrics.items()}
    return (
        state._replace(iteration=state.iteration + 1, agent=learned, episodes=episodes),
        Totals(count, episode_return, episode_length, updates, metrics),
    )
