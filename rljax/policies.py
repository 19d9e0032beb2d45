"""Drawing actions: ε-greedily, with ties broken at random and masks respected, or by weight."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax import keys

_WORD_BITS = 32


def mask_values(q: Array, mask: Array | None) -> Array:
    """Lowers the forbidden entries of `q`, `[..., A]`, so that they never win a max."""
    # Not -inf, which a terminal step's zero discount would turn into NaN.
    return q if mask is None else jnp.where(mask, q, jnp.finfo(q.dtype).min)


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
    explores = keys.word_coin(coin, epsilon)
    candidates = jnp.where(explores, True if mask is None else mask, greedy_actions(q, mask))
    if len(q) < _WORD_BITS:  # As the bits of one word, each running count is one instruction.
        place = jnp.arange(len(q), dtype=jnp.uint32)
        word = (candidates << place).sum(dtype=jnp.uint32)
        total = jax.lax.population_count(word)
        before = jax.lax.population_count(word & ((1 << place[1:]) - 1))
    else:
        running = jnp.cumsum(candidates, dtype=jnp.uint32)
        total, before = running[-1], running[:-1]
    return (before <= jax.lax.mulhi(pick, total)).sum(dtype=jnp.int32)


def draw(key: Array, probs: Array) -> Array:
    """Draws actions, `[...]`, from probabilities `[..., A]`, but never one of probability zero."""
    probs = probs.astype(jnp.float32)  # Fewer bits would skew the draw.
    running = jnp.cumsum(probs, -1)
    threshold = jax.random.uniform(key, (*probs.shape[:-1], 1), probs.dtype) * running[..., -1:]
    # Should rounding leave every sum short of the threshold, the first possible action wins.
    return jnp.argmax((probs > 0) * (1 + (running >= threshold)), -1).astype(jnp.int32)
