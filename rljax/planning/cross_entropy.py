"""Planning a sequence of actions by the cross-entropy method (Rubinstein, 1999)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.errors import InputError
from rljax.parts import policies
from rljax.planning.model import Model, survival
from rljax.spaces import Box
from rljax.types import PyTree

_INITIAL_STD = 0.75
_KEPT_STD = 0.2  # Of the last spread, so that a few like elites do not end the search.


class Plan(NamedTuple):
    """The best sequence that was found."""

    action: Array  # Its first.
    value: Array  # Its return in the model.
    onward: Array  # [horizon, D]: where the next step's search should start.


def imagined_return(
    key: Array, model: Model, state: PyTree, actions: Array, gamma: ArrayLike = 1.0
) -> Array:
    """The discounted return of `actions`, `[horizon, ...]`, up to the episode's end.

    A model may step several particles at once. The result is then their mean.
    """
    return _return(key, model, state, actions, gamma, lambda action, _: action, None)


def _return(
    key: Array,
    model: Model,
    state: PyTree,
    rows: Array,
    gamma: ArrayLike,
    choose: Callable[[Array, Any], Array],
    allowed: Array | None,
) -> Array:
    """`choose(row, allowed)` gives each action. If the first has a mask, the later ones do too."""

    def step(
        carry: tuple[PyTree, Any], row: tuple[Array, Array]
    ) -> tuple[Any, tuple[Array, Array]]:
        state, allowed = carry
        state, step = model.step(row[0], state, choose(row[1], allowed))
        if allowed is not None:
            mask = model.action_mask(step.obs)
            allowed = jnp.ones_like(allowed) if mask is None else mask
        return (state, allowed), (step.reward, survival(step))

    def step_back(later: Array, row: tuple[Array, Array]) -> tuple[Array, None]:
        return row[0] + jnp.where(row[1] > 0, gamma * row[1] * later, 0), None

    _, steps = jax.lax.scan(step, (state, allowed), (jax.random.split(key, len(rows)), rows))
    return jax.lax.scan(step_back, jnp.zeros_like(steps[0][0]), steps, reverse=True)[0].mean()


def cross_entropy_method(
    key: Array,
    model: Model,
    state: PyTree,
    obs: Array,
    start: Array,
    *,
    population_size: int = 64,
    num_elites: int = 8,
    num_iterations: int = 3,
    num_particles: int = 1,
    gamma: ArrayLike = 1.0,
    noise_correlation: ArrayLike = 0.7,
    allowed: Array | None = None,
) -> Plan:
    """Draws sequences from a Gaussian, and refits it to the best of them, again and again.

    Args:
        key: For the sequences and the model.
        model: What predicts their returns.
        state: The model's state now.
        obs: What the model shows of that state.
        start: The first mean, `[horizon, action_space.size]`: zeros, or the last plan's
            `onward`. A row is a continuous action in the unit box, or scores whose highest picks a
            discrete one.
        population_size: Sequences in each iteration. The best so far is always among them, and
            gives way only to a better one, or when all tie.
        num_elites: How many of them the Gaussian is refitted to.
        num_iterations: How often.
        num_particles: Runs of the model for each sequence. All sequences share their luck.
        gamma: The discount factor.
        noise_correlation: Of the noise, from one step to the next (Pinneri et al., 2020).
        allowed: Marks the discrete actions that may be the first, `[A]`; by default the model's.
    """
    space, time = model.action_space, jnp.arange(len(start))
    if start.shape != (shape := (len(start), space.size)):
        raise InputError(f"start has shape {start.shape}, but {shape} is needed")
    allowed = model.action_mask(obs) if allowed is None else allowed
    limit = jnp.where(space.is_bounded.ravel(), 1, jnp.inf) if isinstance(space, Box) else 1
    lag = time[:, None] - time
    fresh = jnp.where(time > 0, jnp.sqrt(1 - jnp.square(noise_correlation)), 1)
    mixing = jnp.float32(jnp.where(lag >= 0, jnp.power(noise_correlation, jnp.abs(lag)) * fresh, 0))

    def choose(row: Array, allowed: Array | None) -> Array:
        if isinstance(space, Box):
            return space.from_unit(row)
        return policies.mask_values(row, allowed).argmax().astype(jnp.int32)

    def refit(carry: tuple[Array, Array, Array], key: Array) -> tuple[Any, Array]:
        mean, std, best = carry
        noise_key, model_key = jax.random.split(key)
        noise = jax.random.normal(noise_key, (population_size, *start.shape), jnp.float32)
        plans = (mean + std * jnp.einsum("ts,psd->ptd", mixing, noise)).at[0].set(best)

        def values(key: Array) -> Array:
            return jax.vmap(lambda x: _return(key, model, state, x, gamma, choose, allowed))(plans)

        scores = jax.lax.map(values, jax.random.split(model_key, num_particles)).mean(0)
        scores = jnp.nan_to_num(scores, nan=-jnp.inf)
        order = jax.lax.top_k(scores, num_elites)[1]
        elites = plans[order].clip(-limit, limit)
        std = _KEPT_STD * std + (1 - _KEPT_STD) * elites.std(0)
        # If all tie, no reward is in sight. A fresh plan explores, where the old would stand still.
        winner = jnp.where(scores.min() == scores.max(), population_size - 1, order[0])
        return (elites.mean(0), std, plans[winner]), scores[winner]

    first = start.clip(-limit, limit), jnp.full_like(start, _INITIAL_STD), start
    (_, _, best), scores = jax.lax.scan(refit, first, jax.random.split(key, num_iterations))
    return Plan(choose(best[0], allowed), scores[-1], jnp.concatenate([best[1:], 0 * best[:1]]))
