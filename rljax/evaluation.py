"""Scoring a policy on fresh episodes, without exploration and without learning."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from rljax import loop, trees
from rljax.types import Agent, Context, Environment, PyTree


def context_for(env: Environment, env_state: PyTree = None) -> Context:
    """What an agent is told when it is not training."""
    return Context(env, jnp.int32(1), jnp.int32(1), training=False, env_state=env_state)


def act(
    agent: Agent,
    env: Environment,
    params: PyTree,
    key: Array,
    obs: Array,
    memory: PyTree = None,
    env_state: PyTree = None,
) -> tuple[Array, PyTree]:
    """The action at one observation, and the memory for the next call."""
    context = context_for(env, env_state)
    memory = agent.initial_memory(context) if memory is None else memory
    return agent.act(key, context, params, memory, jnp.asarray(obs, env.observation_space.dtype))


def evaluate(agent: Agent, env: Environment, params: PyTree, key: Array, episodes: int) -> Array:
    """Plays whole episodes side by side, and returns their undiscounted returns, `[episodes]`."""
    context = context_for(env)
    reset_key, play_key = jax.random.split(key)
    step = functools.partial(loop.take_step, agent, context, params)

    def play(carry: tuple[loop.Episode, Array, Array]) -> tuple[loop.Episode, Array, Array]:
        playing, returns, done = carry
        act_keys, env_keys = jax.random.split(
            jax.random.fold_in(play_key, playing.length[0]), (2, episodes)
        )
        playing, transition = trees.map_rows(step, act_keys, env_keys, playing)
        return playing, jnp.where(done, returns, playing.reward_sum), done | transition.done

    begin = functools.partial(loop.begin_episode, agent, context)
    playing = trees.map_rows(begin, jax.random.split(reset_key, episodes))
    start = playing, playing.reward_sum, jnp.zeros(episodes, bool)
    return jax.lax.while_loop(lambda carry: ~carry[2].all(), play, start)[1]
