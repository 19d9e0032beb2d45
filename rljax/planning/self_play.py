"""What AlphaZero and MuZero share: acting by a search, and the targets that it leaves."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from rljax import losses
from rljax.parts import policies, units
from rljax.parts.approximators import DeepSettings
from rljax.parts.bootstrap import next_values
from rljax.parts.normalizers import Moments
from rljax.parts.replaying import ReplaySettings
from rljax.planning.search import SEARCHES, Search
from rljax.replay import Replay
from rljax.settings import NON_NEGATIVE, POSITIVE, UNIT, setting
from rljax.types import Context, Environment, PyTree, Transition, blank_transition, count_actions

_EPSILON_WITH_CHANCE = 0.1  # An action that was unlucky must be tried again.
_SMOOTHING = 0.1  # The uniform policy's share of a target.


class SearchSettings(ReplaySettings, DeepSettings):
    """A tree search, and the network that learns from it."""

    num_envs = 16
    rollout_length = 32
    learning_rate = 3e-3
    max_grad_norm = 5.0
    buffer_size = 4000  # Targets are worked out once, so old steps mislead.
    batch_size = 128
    updates_per_step = 1 / 16

    num_simulations: int = setting(8, "Actions that each search tries.", POSITIVE, static=True)
    num_outcomes: int = setting(
        8,
        "The most outcomes of an action that a simulation averages; 1 ignores chance.",
        POSITIVE,
        static=True,
    )
    epsilon: float | None = setting(
        None,
        "The share of random actions in training; by default 0.1 if there is chance, or else 0.",
        UNIT,
    )
    search: str = setting("gumbel", "How the search picks its branches.", choices=SEARCHES)
    lambda_: float = setting(1.0, "λ of the value's targets, over the searches' values.", UNIT)
    value_weight: float = setting(30.0, "The weight of the value's loss.", NON_NEGATIVE)

    def check(self, env: Environment) -> None:
        """Also refuses continuous actions."""
        count_actions(self, env)
        super().check(env)


class SearchState(NamedTuple):
    """All that is learned and stored."""

    params: PyTree  # With the running sizes of `"returns"` and `"rewards"`, the networks' units.
    opt_state: optax.OptState
    replay: Replay  # Of transitions, with `Targets` as their memory.


class Targets(NamedTuple):
    """What the network should say of a state. `act` notes the search's own value."""

    action_weights: Array  # [A]
    value: Array
    action_values: Array | None = None  # [A]; kept only where outcomes are drawn.
    is_random: Array | None = None  # Whether a random action took the place of the search's.


def blank_targets(agent: SearchSettings, env: Environment, has_chance: bool) -> Targets:
    """A place for what a search finds."""
    is_random = jnp.bool(False) if has_chance or agent.epsilon is not None else None
    return Targets(jnp.zeros(env.action_space.size, jnp.float32), jnp.float32(0), None, is_random)


def empty_replay(agent: SearchSettings, context: Context, unroll_steps: int = 0) -> Replay:
    """Room for transitions with their targets, and for the steps that follow the last of them."""
    step = blank_transition(context.env)._replace(memory=agent.initial_memory(context))
    rows = Replay.rows_for(agent.buffer_size, agent.num_envs) + unroll_steps
    return Replay.empty(step, rows, agent.num_envs)


def search_options(agent: SearchSettings, context: Context, obs: Array) -> dict[str, Any]:
    """The keywords of `tree_search`. It has noise only in training."""
    names = "num_simulations", "num_outcomes", "gamma", "search"
    options = {name: getattr(agent, name) for name in names}
    return options | {"explore": context.training, "allowed": context.env.action_mask(obs)}


def follow(
    agent: SearchSettings, key: Array, context: Context, found: Search, like: Targets, obs: Array
) -> tuple[Array, Targets]:
    """The search's action or, with probability ε, a random one; and the targets that it leaves."""
    action_values = None if like.action_values is None else found.action_values
    targets = Targets(found.action_weights, found.value, action_values)
    if like.is_random is None:
        return found.action, targets
    epsilon = context.training * (_EPSILON_WITH_CHANCE if agent.epsilon is None else agent.epsilon)
    chosen = jax.nn.one_hot(found.action, len(found.action_weights))
    action = policies.epsilon_greedy(key, chosen, epsilon, context.env.action_mask(obs))
    return action, targets._replace(is_random=action != found.action)


def with_returns(
    agent: SearchSettings, rollout: Transition, value: Callable[[Array], Array]
) -> Transition:
    """The rollout, with λ-returns of the searches' values in place of those values.

    Where no search followed a step, `value(next_obs)` stands in.
    """
    v_t = next_values(rollout, rollout.memory.value, lambda step: value(step.next_obs))
    r_t, discount_t = rollout.reward, rollout.discount(agent.gamma)
    if (is_random := rollout.memory.is_random) is not None:
        # What follows a random action says nothing of the policy, so the search stands in.
        r_t = jnp.where(is_random, rollout.memory.value, r_t)
        discount_t = jnp.where(is_random, 0, discount_t)
    returns = losses.lambda_returns(r_t, discount_t, v_t, agent.lambda_, done_t=rollout.done)
    return rollout._replace(memory=rollout.memory._replace(value=returns))


def first_sizes() -> dict[str, Moments]:
    """The entries of `params` that say how large returns and rewards are."""
    return {"returns": Moments.empty(), "rewards": Moments.empty()}


def count_sizes(params: PyTree, rollout: Transition) -> PyTree:
    """Counts in a rollout that has its returns."""
    seen = {"returns": rollout.memory.value, "rewards": rollout.reward}
    sizes = {name: params[name].add(x) for name, x in seen.items()}
    return params | sizes | units.count_in(params, rollout)


def policy_targets(env: Environment, steps: Transition, has_chance: bool) -> Array:
    """The searches' policies, `[B, A]`.

    Under chance, values settle slowly, so a uniform share keeps the search able to overrule them.
    """
    weights = steps.memory.action_weights
    if not has_chance:
        return weights
    allowed = jax.vmap(env.action_mask)(steps.obs)
    uniform = jax.nn.softmax(policies.mask_values(jnp.zeros_like(weights), allowed))
    return weights + _SMOOTHING * (uniform - weights)
