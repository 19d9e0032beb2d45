"""Acting ε-greedily on linear values. An agent takes these functions as its methods.

SARSA picks its next action before it learns, and must then take that very action. The promise
travels from `update` to `act` through the state's `next_action` and the memory.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rljax.parts import policies
from rljax.types import Context, PyTree, Transition

_NO_PROMISE = -1


def choose(agent: Any, key: Array, context: Context, params: PyTree, obs: Array) -> Array:
    """Draws an ε-greedy action by the agent's `values`."""
    q, allowed = agent.values(context.env, params, obs), context.env.action_mask(obs)
    return policies.epsilon_greedy(key, q, policies.epsilon(agent, context), allowed)


def expected_value(agent: Any, context: Context, params: PyTree, obs: Array) -> Array:
    """The mean value of the ε-greedy policy's actions at one observation."""
    q, allowed = agent.values(context.env, params, obs), context.env.action_mask(obs)
    return (policies.epsilon_greedy_probs(q, policies.epsilon(agent, context), allowed) * q).sum()


def act_epsilon_greedily(
    agent: Any, key: Array, context: Context, params: PyTree, memory: None, obs: Array
) -> tuple[Array, None]:
    """Takes a random action with probability ε, and otherwise the one of the highest value."""
    return choose(agent, key, context, params, obs), None


def promise(step: Transition, next_action: Array) -> Array:
    """The state's `next_action`. No promise outlasts its episode."""
    return jnp.where(step.done, _NO_PROMISE, next_action)


def no_promise(agent: Any = None, context: Context | None = None) -> Array:
    """No action is promised when an episode starts."""
    return jnp.int32(_NO_PROMISE)


def pass_promise(agent: Any, state: Any, memory: Array) -> Array:
    """Hands the promised action to `act`."""
    return state.next_action[None]


def act_as_promised(
    agent: Any, key: Array, context: Context, params: Array, memory: Array, obs: Array
) -> tuple[Array, Array]:
    """Takes the promised action if there is one, and otherwise an ε-greedy one."""
    is_free = memory == _NO_PROMISE
    action = jax.lax.cond(is_free, lambda: choose(agent, key, context, params, obs), lambda: memory)
    return action, no_promise()
