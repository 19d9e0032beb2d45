"""Multi-step returns over sequences that may hold several episodes.

Arrays are `[T, ...]`: time first, then any batch axes. Row t holds the reward, the discount and
the value of the observation that step t led to, before any reset. `done_t` marks the last step
of an episode, terminated or truncated; no return reaches past it. Discounts alone cannot show a
truncation, so it is optional only in functions with rlax's names. `discount_t` and `lambda_` may
be scalars. `lambda_returns` holds the one backward scan, which every other trace calls.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.losses.common import assert_shape_or_scalar, held


def episode_ends(r_t: Array, done_t: Array | None) -> Array:
    """The steps, `[T, ...]`, at which a return must bootstrap: `done_t` and the sequence's last."""
    if not jnp.ndim(r_t):
        raise ValueError("r_t needs a leading time axis")
    done_t = jnp.zeros(r_t.shape, bool) if done_t is None else done_t
    chex.assert_shape(done_t, r_t.shape)
    return jnp.asarray(done_t, bool).at[-1].set(True)


def _prepare(
    r_t: Array, discount_t: ArrayLike, v_t: ArrayLike, done_t: Array | None
) -> tuple[Array, Array, Array, Array]:
    """Checks shapes, and makes floats and ends."""
    ends = episode_ends(r_t, done_t)
    assert_shape_or_scalar(v_t, r_t.shape)
    assert_shape_or_scalar(discount_t, r_t.shape)
    dtype = jnp.result_type(r_t, discount_t, v_t, float)
    r, discount, v = (jnp.full(r_t.shape, x, dtype) for x in (r_t, discount_t, v_t))
    return r, discount, v, ends


def lambda_returns(
    r_t: Array,
    discount_t: ArrayLike,
    v_t: ArrayLike,
    lambda_: ArrayLike = 1.0,
    stop_target_gradients: bool | None = None,
    *,
    done_t: Array | None = None,
) -> Array:
    """λ-returns, `[T, ...]` (Sutton and Barto, 2018, section 12.1). `v_t` may be a scalar.

    By default gradients stop if `done_t` is given, and flow as in rlax if it is not.
    """
    if stop_target_gradients is None:
        stop_target_gradients = done_t is not None
    r_t, discount_t, v_t, done_t = _prepare(r_t, discount_t, v_t, done_t)
    assert_shape_or_scalar(lambda_, r_t.shape)

    def step_back(later: Array, row: tuple[Array, ...]) -> tuple[Array, Array]:
        r, discount, v, done, weight = row
        value = r + discount * jnp.where(done, v, (1 - weight) * v + weight * later)
        return value, value

    rows = r_t, discount_t, v_t, done_t, jnp.full_like(r_t, lambda_)
    _, returns = jax.lax.scan(step_back, v_t[-1], rows, reverse=True)
    return held(returns, stop_target_gradients)


def discounted_returns(
    r_t: Array,
    discount_t: ArrayLike,
    v_t: ArrayLike,
    stop_target_gradients: bool | None = None,
    *,
    done_t: Array | None = None,
) -> Array:
    """Monte Carlo returns, `[T, ...]`, with gradients as in `lambda_returns`.

    `v_t` counts only at a truncation and at the last step. A scalar, or one value for each
    sequence, `[...]`, stands for all of those.
    """
    if jnp.shape(v_t) == jnp.shape(r_t)[1:]:
        v_t = jnp.broadcast_to(v_t, jnp.shape(r_t))
    return lambda_returns(r_t, discount_t, v_t, 1.0, stop_target_gradients, done_t=done_t)


def q_lambda_returns(
    r_t: Array,
    discount_t: ArrayLike,
    q_t: Array,
    lambda_: ArrayLike,
    *,
    done_t: Array | None,
    stop_target_gradients: bool = True,
) -> Array:
    """Q(λ) targets (Peng and Williams, 1996), `[T, ...]`, from `q_t` of `[T, ..., A]`."""
    chex.assert_shape(q_t, (*jnp.shape(r_t), None))
    v_t = q_t.max(-1)
    return lambda_returns(r_t, discount_t, v_t, lambda_, stop_target_gradients, done_t=done_t)


def generalized_advantages(
    v_tm1: Array,
    r_t: Array,
    discount_t: ArrayLike,
    v_t: Array,
    lambda_: ArrayLike,
    *,
    done_t: Array | None,
    stop_target_gradients: bool = True,
) -> Array:
    """Generalized advantage estimates (Schulman et al., 2016), `[T, ...]`.

    Within an episode `v_tm1[t + 1]` is `v_t[t]`; they differ only across a reset.
    """
    chex.assert_shape([v_tm1, v_t], r_t.shape)
    returns = lambda_returns(
        r_t, discount_t, v_t, lambda_, done_t=done_t, stop_target_gradients=False
    )
    return held(returns - v_tm1, stop_target_gradients)


def truncated_generalized_advantage_estimation(
    r_t: Array,
    discount_t: ArrayLike,
    lambda_: ArrayLike,
    values: Array,
    stop_target_gradients: bool = False,
    *,
    done_t: Array | None = None,
) -> Array:
    """`generalized_advantages` from one array of `values`, `[T + 1, ...]`.

    That array has no room for the value before a reset: a truncated step uses `values[t + 1]`.
    """
    steps = values[:-1], r_t, discount_t, values[1:], lambda_
    return generalized_advantages(
        *steps, done_t=done_t, stop_target_gradients=stop_target_gradients
    )


def n_step_returns(
    r_t: Array,
    discount_t: ArrayLike,
    v_t: Array,
    n: int,
    *,
    done_t: Array | None,
    stop_target_gradients: bool = True,
) -> Array:
    """n-step returns, `[T, ...]` (Sutton and Barto, 2018, section 7.1).

    A return bootstraps early where its episode or the sequence ends within `n` steps.
    """
    if n < 1:
        raise ValueError(f"n must be at least 1, not {n}")
    chex.assert_shape(v_t, jnp.shape(r_t))
    r_t, discount_t, v_t, done_t = _prepare(r_t, discount_t, v_t, done_t)

    def lengthen(_: int, returns: Array) -> Array:
        return r_t + discount_t * jnp.where(done_t, v_t, jnp.roll(returns, -1, axis=0))

    returns = jax.lax.fori_loop(1, min(n, len(r_t)), lengthen, r_t + discount_t * v_t)
    return held(returns, stop_target_gradients)


def n_step_bootstrapped_returns(
    r_t: Array,
    discount_t: ArrayLike,
    v_t: Array,
    n: int,
    lambda_t: ArrayLike = 1.0,
    stop_target_gradients: bool = False,
    *,
    done_t: Array | None = None,
) -> Array:
    """λ-returns cut off after `n` steps, `[T, ...]` (Sutton and Barto, 2018, section 12.3)."""
    chex.assert_shape(v_t, jnp.shape(r_t))
    r_t, discount_t, v_t, done_t = _prepare(r_t, discount_t, v_t, done_t)
    assert_shape_or_scalar(lambda_t, r_t.shape)
    # The share that bootstraps at once counts as reward, and the rest carries on.
    steps = r_t + discount_t * (1 - lambda_t) * v_t, discount_t * lambda_t, v_t
    return n_step_returns(*steps, n, done_t=done_t, stop_target_gradients=stop_target_gradients)
