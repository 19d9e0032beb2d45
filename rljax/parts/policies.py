"""ε-greedy actions, with ties broken at random and masks respected."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax._xla.arrays import take
from rljax._xla.words import word_below, word_coin, word_pick
from rljax.parts.schedules import anneal
from rljax.settings import UNIT, setting
from rljax.types import Agent, Context


class EpsilonSettings(Agent):
    """The chance of a random action, which falls linearly and then stays."""

    epsilon_start: float = setting(
        1.0,
        "The chance of a random action at the start.",
        UNIT,
        if_scheduled={"epsilon_end": 0.0, "epsilon_fraction": float("inf")},
    )
    epsilon_end: float = setting(0.1, "The chance of a random action after annealing.", UNIT)
    epsilon_fraction: float = setting(0.1, "The share of the run over which ε anneals.", UNIT)


def epsilon(agent: EpsilonSettings, context: Context) -> Array:
    """ε at this point of the run. It is zero in evaluation."""
    start, end, fraction = agent.epsilon_start, agent.epsilon_end, agent.epsilon_fraction
    return context.training * anneal(start, end, context.progress, fraction)


def mask_values(q: Array, mask: Array | None) -> Array:
    """Lowers the forbidden entries of `q`, `[..., A]`, so that they never win a max."""
    # Not -inf, which a terminal step's zero discount would turn into NaN.
    return q if mask is None else jnp.where(mask, q, jnp.finfo(q.dtype).min)


def is_unmasked(q: Array) -> Array:
    """Marks the entries that `mask_values` has not lowered."""
    return q != jnp.finfo(q.dtype).min


def greedy_actions(q: Array, mask: Array | None = None) -> Array:
    """Marks every allowed action that has the highest value: `[..., A]` booleans."""
    q = mask_values(q, mask)
    return q >= q.max(-1, keepdims=True)


def epsilon_greedy_probs(q: Array, epsilon: ArrayLike, mask: Array | None = None) -> Array:
    """The probabilities with which `epsilon_greedy` picks each action, `[..., A]`."""
    greedy = greedy_actions(q, mask)
    allowed = jnp.ones_like(greedy) if mask is None else mask
    exploit, explore = (x / jnp.maximum(x.sum(-1, keepdims=True), 1) for x in (greedy, allowed))
    return (1 - epsilon) * exploit + epsilon * explore


def epsilon_greedy(key: Array, q: Array, epsilon: ArrayLike, mask: Array | None = None) -> Array:
    """Draws one action from `q`, `[A]`: any allowed one with probability ε, else a greedy one."""
    coin, pick = jax.random.bits(key, (2,), jnp.uint32)
    allowed = True if mask is None else mask
    return word_pick(pick, jnp.where(word_coin(coin, epsilon), allowed, greedy_actions(q, mask)))


def greedy_in_either(key: Array, q: Array, mask: Array | None = None) -> tuple[Array, Array]:
    """Tosses a coin for one of two estimates, `[2, A]`. Returns it, and a greedy action by it."""
    coin, pick = jax.random.bits(key, (2,), jnp.uint32)
    which = word_below(coin, 2)
    return which, word_pick(pick, greedy_actions(take(q, which), mask))
