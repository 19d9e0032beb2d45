"""Multi-step returns over sequences that may hold several episodes.

Arrays are `[T, ...]`: time first, then any batch axes. Row t holds the reward, the discount and
the value of the observation that step t led to, before any reset. `done_t` marks the last step
of an episode, terminated or truncated; no return reaches past it. It is a required keyword,
because discounts alone cannot show a truncation. `discount_t` and `lambda_` may be scalars.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.losses.one_step import assert_shape_or_scalar


def _prepare(
    r_t: Array, discount_t: ArrayLike, v_t: Array, done_t: Array
) -> tuple[Array, Array, Array, Array]:
    """Checks shapes and makes floats. The sequence's last step counts as an end."""
    if not jnp.ndim(r_t):
        raise ValueError("r_t needs a leading time axis")
    chex.assert_shape([v_t, done_t], r_t.shape)
    assert_shape_or_scalar(discount_t, r_t.shape)
    dtype = jnp.result_type(r_t, discount_t, v_t, float)
    r, discount, v = (jnp.full(r_t.shape, x, dtype) for x in (r_t, discount_t, v_t))
    return r, discount, v, jnp.asarray(done_t, bool).at[-1].set(True)


def lambda_returns(
    r_t: Array,
    discount_t: ArrayLike,
    v_t: Array,
    lambda_: ArrayLike = 1.0,
    *,
    done_t: Array,
    stop_target_gradients: bool = True,
) -> Array:
    """λ-returns, `[T, ...]` (Sutton and Barto, 2018, section 12.1)."""
    r_t, discount_t, v_t, done_t = _prepare(r_t, discount_t, v_t, done_t)
    assert_shape_or_scalar(lambda_, r_t.shape)

    def step_back(later: Array, row: tuple[Array, ...]) -> tuple[Array, Array]:
        r, discount, v, done, weight = row
        value = r + discount * jnp.where(done, v, (1 - weight) * v + weight * later)
        return value, value

    rows = r_t, discount_t, v_t, done_t, jnp.full_like(r_t, lambda_)
    _, returns = jax.lax.scan(step_back, v_t[-1], rows, reverse=True)
    return jax.lax.stop_gradient(returns) if stop_target_gradients else returns


def discounted_returns(
    r_t: Array,
    discount_t: ArrayLike,
    v_t: Array,
    *,
    done_t: Array,
    stop_target_gradients: bool = True,
) -> Array:
    """Monte Carlo returns, `[T, ...]`. `v_t` counts only at a truncation and at the last step."""
    return lambda_returns(
        r_t, discount_t, v_t, done_t=done_t, stop_target_gradients=stop_target_gradients
    )


def q_lambda_returns(
    r_t: Array,
    discount_t: ArrayLike,
    q_t: Array,
    lambda_: ArrayLike,
    *,
    done_t: Array,
    stop_target_gradients: bool = True,
) -> Array:
    """Q(λ) targets (Peng and Williams, 1996), `[T, ...]`, from `q_t` of `[T, ..., A]`."""
    v_t = q_t.max(-1)
    return lambda_returns(
        r_t, discount_t, v_t, lambda_, done_t=done_t, stop_target_gradients=stop_target_gradients
    )


def generalized_advantages(
    v_tm1: Array,
    r_t: Array,
    discount_t: ArrayLike,
    v_t: Array,
    lambda_: ArrayLike,
    *,
    done_t: Array,
    stop_target_gradients: bool = True,
) -> Array:
    """Generalized advantage estimates (Schulman et al., 2016), `[T, ...]`.

    Within an episode `v_tm1[t + 1]` is `v_t[t]`; they differ only across a reset.
    """
    chex.assert_shape(v_tm1, r_t.shape)
    returns = lambda_returns(
        r_t, discount_t, v_t, lambda_, done_t=done_t, stop_target_gradients=False
    )
    advantages = returns - v_tm1
    return jax.lax.stop_gradient(advantages) if stop_target_gradients else advantages


def n_step_returns(
    r_t: Array,
    discount_t: ArrayLike,
    v_t: Array,
    n: int,
    *,
    done_t: Array,
    stop_target_gradients: bool = True,
) -> Array:
    """n-step returns, `[T, ...]` (Sutton and Barto, 2018, section 7.1).

    A return bootstraps early where its episode or the sequence ends within `n` steps.
    """
    if n < 1:
        raise ValueError(f"n must be at least 1, not {n}")
    r_t, discount_t, v_t, done_t = _prepare(r_t, discount_t, v_t, done_t)

    def lengthen(_: int, returns: Array) -> Array:
        return r_t + discount_t * jnp.where(done_t, v_t, jnp.roll(returns, -1, axis=0))

    returns = jax.lax.fori_loop(1, min(n, len(r_t)), lengthen, r_t + discount_t * v_t)
    return jax.lax.stop_gradient(returns) if stop_target_gradients else returns
