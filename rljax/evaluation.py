"""Scoring a policy on fresh episodes, without exploration and without learning."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax import loop, spaces, trees
from rljax.errors import InputError
from rljax.parts.views import View, observed, seen_by
from rljax.settings import INT32_MAX, at_step
from rljax.types import Actor, Context, Environment, PyTree


class Manner(NamedTuple):
    """How an evaluation departs from the policy's best actions. It is static under `jit`."""

    stochastic: bool = False  # Draws each action from a stochastic policy.
    epsilon: float = 0.0  # The chance of a random action instead.

    def check(self, agent: Actor) -> None:
        """Refuses what the agent would ignore."""
        if self.stochastic and not agent.has_stochastic_policy:
            raise InputError(
                f"{type(agent).__name__} has no stochastic policy to evaluate; give an epsilon"
            )
        if not 0 <= self.epsilon <= 1:
            raise InputError(f"epsilon must be in [0, 1], not {self.epsilon}")


def context_for(agent: Actor, env: Environment, env_state: PyTree = None) -> Context:
    """What an agent is told when it is not training. Every schedule has reached its end."""
    end = jnp.int32(INT32_MAX)
    return Context(seen_by(agent, env), end, end, training=False, env_state=env_state)


def act(
    agent: Actor,
    env: Environment,
    params: PyTree,
    key: Array,
    obs: PyTree,
    memory: PyTree = None,
    env_state: PyTree = None,
) -> tuple[Array, PyTree]:
    """The action at one observation, and the memory for the next call."""
    context = context_for(agent, env, env_state)
    agent, view = at_step(agent, context.steps), context.env
    memory = agent.initial_memory(context) if memory is None else memory
    obs = observed(view, spaces.cast(env.observation_space, obs))
    action, memory = agent.act(key, context, params, memory, obs)
    return view.action_in_env(action) if isinstance(view, View) else action, memory


class Evaluation(NamedTuple):
    """Episodes in W environments. Environment w plays the episodes w, w + W, w + 2W and so on.

    To take the first that end instead would favour short episodes.
    """

    key: Array
    playing: loop.Episode  # [W]
    returns: Array  # [episodes]
    done: Array  # [episodes]
    idle: Array  # [W]: each episode's steps since its last reward.
    steps: Array  # How many each environment has been given so far.


def evaluate(
    agent: Actor,
    env: Environment,
    params: PyTree,
    key: Array,
    episodes: int,
    *,
    stochastic: bool = False,
    epsilon: float = 0.0,
) -> Array:
    """Plays whole episodes, and returns their undiscounted returns, `[episodes]`.

    The policy takes its best actions, unless it is to be `stochastic`, or to act at random with
    the chance `epsilon`.
    """
    (manner := Manner(stochastic, epsilon)).check(agent)
    return play(agent, env, params, begin(agent, env, key, episodes), INT32_MAX, manner).returns


def begin(
    agent: Actor, env: Environment, key: Array, episodes: int, training: loop.Episode | None = None
) -> Evaluation:
    """Starts the first episodes. In a run, `training` holds those that it has under way."""
    (reset_key, play_key), context = jax.random.split(key), context_for(agent, env)
    width = env.evaluation_width(episodes, training and len(training.length))

    def start(key: Array) -> loop.Episode:
        if training is None:
            return loop.begin_episode(agent, context, key)
        first = jax.tree.map(lambda x: x[0], training.env_state)
        return loop.new_episode(agent, context, *context.env.reset_beside(key, first))

    playing = trees.map_rows(start, jax.random.split(reset_key, width))
    returns, done = jnp.zeros(episodes, jnp.float32), jnp.zeros(episodes, bool)
    return Evaluation(play_key, playing, returns, done, jnp.zeros(width, jnp.int32), jnp.int32(0))


def play(
    agent: Actor,
    env: Environment,
    params: PyTree,
    evaluation: Evaluation,
    until: ArrayLike,
    manner: Manner,
) -> Evaluation:
    """Plays on until every episode is over, or each environment has had `until` steps."""
    context = context_for(agent, env).replace(**manner._asdict())
    take_step = functools.partial(loop.take_step, agent, context, params)
    episodes, width = len(evaluation.done), len(evaluation.playing.length)

    def step(now: Evaluation) -> Evaluation:
        key = jax.random.fold_in(now.key, now.steps)
        act_keys, env_keys = jax.random.split(key, (2, width))
        playing, transition = trees.map_rows(take_step, act_keys, env_keys, now.playing)
        is_playing = ~now.done & jnp.pad(now.done[:-width], (width, 0), constant_values=True)
        returns = jnp.where(is_playing, jnp.resize(playing.reward_sum, (episodes,)), now.returns)
        is_over, idle = transition.done, now.idle
        if env.evaluation_patience is not None:
            idle = jnp.where(transition.reward == 0, idle + 1, 0)
            is_over |= idle >= env.evaluation_patience
            idle = jnp.where(is_over, 0, idle)
        has_ended = is_playing & jnp.resize(is_over, (episodes,))
        if width < episodes:
            has_next = jnp.pad(has_ended[:-width], (0, -episodes % width)).reshape(-1, width).any(0)
            reset_keys = jax.random.split(jax.random.fold_in(key, 0), width)
            again = functools.partial(loop.restart, agent, context, reset_keys, has_next)
            playing = jax.lax.cond(has_next.any(), again, lambda same: same, playing)
        return Evaluation(now.key, playing, returns, now.done | has_ended, idle, now.steps + 1)

    return jax.lax.while_loop(lambda now: ~now.done.all() & (now.steps < until), step, evaluation)
