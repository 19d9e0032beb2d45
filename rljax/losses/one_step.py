"""One-step TD errors, with rlax's names, argument order and results.

`...` stands for any batch axes, and `A` for the actions. `discount_t` may also be a scalar. An
error is the target minus the estimate, and by default no gradient flows through the target.
Sections refer to Sutton and Barto, "Reinforcement Learning: An Introduction", second edition.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import broadcast_to_rank
from jax.typing import ArrayLike

from rljax.losses.common import assert_shape_or_scalar, held


def select_action(values: Array, action: ArrayLike) -> Array:
    """Picks `values[..., action]`: `[..., A]` and `[...]` give `[...]`.

    As in JAX's own indexing, a negative action counts from the end, and one past it is clamped.
    """
    chex.assert_shape(action, values.shape[:-1])
    if not jnp.issubdtype(jnp.result_type(action), jnp.integer):
        raise TypeError(f"actions must be integers, not {jnp.result_type(action)}")
    count = values.shape[-1]
    action = jnp.where(jnp.less(action, 0), jnp.add(action, count), action)
    if values.ndim == 1:
        return jax.lax.dynamic_index_in_dim(
            jnp.asarray(values), action, keepdims=False, allow_negative_indices=False
        )
    # A mask, because the gradient of a gather is a slow scatter.
    chosen = action.clip(0, count - 1)[..., None] == broadcast_to_rank(
        jnp.arange(count), values.ndim
    )
    return jnp.where(chosen, values, 0).sum(-1)


def td_target(
    r_t: ArrayLike, discount_t: ArrayLike, v_t: ArrayLike, stop_target_gradients: bool = True
) -> Array:
    """The bootstrapped target r + γv. All shapes are `[...]`."""
    chex.assert_shape(r_t, jnp.shape(v_t))
    assert_shape_or_scalar(discount_t, jnp.shape(v_t))
    target = jnp.multiply(discount_t, v_t) + r_t
    return held(target, stop_target_gradients)


def td_learning(
    v_tm1: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    v_t: ArrayLike,
    stop_target_gradients: bool = True,
) -> Array:
    """The TD(0) error (Sutton, 1988; section 6.1). All shapes are `[...]`."""
    chex.assert_shape(v_t, jnp.shape(v_tm1))
    return td_target(r_t, discount_t, v_t, stop_target_gradients) - v_tm1


def sarsa(
    q_tm1: Array,
    a_tm1: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    q_t: Array,
    a_t: ArrayLike,
    stop_target_gradients: bool = True,
) -> Array:
    """The SARSA error (Rummery and Niranjan, 1994; section 6.4).

    `q_tm1` and `q_t` are `[..., A]`; the rest and the result are `[...]`.
    """
    chex.assert_shape(q_t, q_tm1.shape)
    chex.assert_shape([a_tm1, a_t], q_tm1.shape[:-1])
    v_tm1, v_t = select_action(q_tm1, a_tm1), select_action(q_t, a_t)
    return td_learning(v_tm1, r_t, discount_t, v_t, stop_target_gradients)


def expected_sarsa(
    q_tm1: Array,
    a_tm1: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    q_t: Array,
    probs_a_t: Array,
    stop_target_gradients: bool = True,
) -> Array:
    """The Expected SARSA error (van Seijen et al., 2009; section 6.6).

    `q_tm1`, `q_t` and `probs_a_t` are `[..., A]`; the rest and the result are `[...]`.
    """
    chex.assert_shape([q_t, probs_a_t], q_tm1.shape)
    chex.assert_shape(a_tm1, q_tm1.shape[:-1])
    v_tm1, v_t = select_action(q_tm1, a_tm1), (probs_a_t * q_t).sum(-1)
    return td_learning(v_tm1, r_t, discount_t, v_t, stop_target_gradients)


def q_learning(
    q_tm1: Array,
    a_tm1: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    q_t: Array,
    stop_target_gradients: bool = True,
) -> Array:
    """The Q-learning error (Watkins, 1989; section 6.5).

    `q_tm1` and `q_t` are `[..., A]`; the rest and the result are `[...]`.
    """
    chex.assert_shape(q_t, q_tm1.shape)
    chex.assert_shape(a_tm1, q_tm1.shape[:-1])
    v_tm1, v_t = select_action(q_tm1, a_tm1), q_t.max(-1)
    return td_learning(v_tm1, r_t, discount_t, v_t, stop_target_gradients)


def double_q_learning(
    q_tm1: Array,
    a_tm1: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    q_t_value: Array,
    q_t_selector: Array,
    stop_target_gradients: bool = True,
) -> Array:
    """The double Q-learning error (van Hasselt, 2010; section 6.7).

    `q_t_selector` picks the next action and `q_t_value` values it. They and `q_tm1` are
    `[..., A]`; the rest and the result are `[...]`.
    """
    chex.assert_shape([q_t_value, q_t_selector], q_tm1.shape)
    a_t = q_t_selector.argmax(-1)
    return sarsa(q_tm1, a_tm1, r_t, discount_t, q_t_value, a_t, stop_target_gradients)


def persistent_q_learning(
    q_tm1: Array,
    a_tm1: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    q_t: Array,
    action_gap_scale: ArrayLike,
    stop_target_gradients: bool = True,
) -> Array:
    """The Q-learning error with a wider gap between actions (Bellemare et al., 2016).

    The next value moves by `action_gap_scale` from the best action's towards that of repeating
    `a_tm1`. `q_tm1` and `q_t` are `[..., A]`; the rest and the result are `[...]`.
    """
    chex.assert_shape(q_t, q_tm1.shape)
    assert_shape_or_scalar(action_gap_scale, q_t.shape[:-1])
    best, repeated = q_t.max(-1), select_action(q_t, a_tm1)
    v_t = best + (repeated - best) * action_gap_scale
    return qv_learning(q_tm1, a_tm1, r_t, discount_t, v_t, stop_target_gradients)


def qv_learning(
    q_tm1: Array,
    a_tm1: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    v_t: ArrayLike,
    stop_target_gradients: bool = True,
) -> Array:
    """The error of an action's value against the next state's value (Wiering, 2005).

    `q_tm1` is `[..., A]`; the rest and the result are `[...]`.
    """
    return td_learning(select_action(q_tm1, a_tm1), r_t, discount_t, v_t, stop_target_gradients)


def qv_max(
    v_tm1: ArrayLike,
    r_t: ArrayLike,
    discount_t: ArrayLike,
    q_t: Array,
    stop_target_gradients: bool = True,
) -> Array:
    """A state value's error against the best next action (Wiering and van Hasselt, 2009).

    `q_t` is `[..., A]`; the rest and the result are `[...]`.
    """
    return td_learning(v_tm1, r_t, discount_t, q_t.max(-1), stop_target_gradients)
