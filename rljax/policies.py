"""ε-greedy action selection that breaks ties at random and respects action masks."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def mask_values(q: Array, mask: Array | None) -> Array:
    """Lowers the forbidden entries of `q`, `[..., A]`, so that they never win a max."""
    # Not -inf, which a terminal step's zero discount would turn into NaN.
    return q if mask is None else jnp.where(mask, q, jnp.finfo(q.dtype).min)


def greedy_actions(q: Array, mask: Array | None = None) -> Array:
    """Marks every allowed action that has the highest value: `[..., A]` booleans."""
    q = mask_values(q, mask)
    return q == q.max(-1, keepdims=True)


def epsilon_greedy_probs(q: Array, epsilon: ArrayLike, mask: Array | None = None) -> Array:
    """The probabilities with which `epsilon_greedy` picks each action, `[..., A]`."""
    greedy = greedy_actions(q, mask)
    allowed = jnp.ones_like(greedy) if mask is None else mask
    exploit, explore = (x / jnp.maximum(x.sum(-1, keepdims=True), 1) for x in (greedy, allowed))
    return (1 - epsilon) * exploit + epsilon * explore


def epsilon_greedy(key: Array, q: Array, epsilon: ArrayLike, mask: Array | None = None) -> Array:
    """Draws one action from `q`, `[A]`: any allowed one with probability ε, else a greedy one."""
    coin, pick = jax.random.uniform(key, (2,))
    candidates = jnp.where(coin < epsilon, True if mask is None else mask, greedy_actions(q, mask))
    rank = (pick * candidates.sum()).astype(jnp.int32)
    return (jnp.cumsum(candidates)[:-1] <= rank).sum(dtype=jnp.int32)
