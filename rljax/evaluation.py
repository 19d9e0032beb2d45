"""Scoring a policy on fresh episodes, without exploration and without learning."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax import loop, trees
from rljax.settings import INT32_MAX, at_step
from rljax.types import Actor, Context, Environment, PyTree


def context_for(env: Environment, env_state: PyTree = None) -> Context:
    """What an agent is told when it is not training. Every schedule has reached its end."""
    return Context(
        env, jnp.int32(INT32_MAX), jnp.int32(INT32_MAX), training=False, env_state=env_state
    )


def act(
    agent: Actor,
    env: Environment,
    params: PyTree,
    key: Array,
    obs: Array,
    memory: PyTree = None,
    env_state: PyTree = None,
) -> tuple[Array, PyTree]:
    """The action at one observation, and the memory for the next call."""
    context = context_for(env, env_state)
    agent = at_step(agent, context.steps)
    memory = agent.initial_memory(context) if memory is None else memory
    return agent.act(key, context, params, memory, jnp.asarray(obs, env.observation_space.dtype))


class Evaluation(NamedTuple):
    """Episodes that are played side by side. All but the key lead with `[episodes]`."""

    key: Array
    playing: loop.Episode
    returns: Array
    done: Array

    @property
    def steps(self) -> Array:
        """How many steps each episode has been given so far."""
        return self.playing.length[0]


def evaluate(agent: Actor, env: Environment, params: PyTree, key: Array, episodes: int) -> Array:
    """Plays whole episodes side by side, and returns their undiscounted returns, `[episodes]`."""
    return play(agent, env, params, begin(agent, env, key, episodes), INT32_MAX).returns


def begin(agent: Actor, env: Environment, key: Array, episodes: int) -> Evaluation:
    """Starts the episodes."""
    reset_key, play_key = jax.random.split(key)
    reset = functools.partial(loop.begin_episode, agent, context_for(env))
    playing = trees.map_rows(reset, jax.random.split(reset_key, episodes))
    return Evaluation(play_key, playing, playing.reward_sum, jnp.zeros(episodes, bool))


def play(
    agent: Actor, env: Environment, params: PyTree, evaluation: Evaluation, until: ArrayLike
) -> Evaluation:
    """Plays on until every episode is over, or has had `until` steps."""
    take_step = functools.partial(loop.take_step, agent, context_for(env), params)

    def step(now: Evaluation) -> Evaluation:
        key = jax.random.fold_in(now.key, now.steps)
        act_keys, env_keys = jax.random.split(key, (2, len(now.done)))
        playing, transition = trees.map_rows(take_step, act_keys, env_keys, now.playing)
        returns = jnp.where(now.done, now.returns, playing.reward_sum)
        return Evaluation(now.key, playing, returns, now.done | transition.done)

    return jax.lax.while_loop(lambda now: ~now.done.all() & (now.steps < until), step, evaluation)
