"""UNREAL's auxiliary task of changing the picture (Jaderberg et al., 2017), as in rlax."""

import chex
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from rljax.losses.common import assert_shape_or_scalar
from rljax.losses.multi_step import q_lambda
from rljax.losses.regression import l2_loss


def pixel_control_loss(
    observations: Array,
    actions: Array,
    action_values: Array,
    discount_factor: ArrayLike,
    cell_size: int,
    *,
    done_t: Array | None = None,
) -> Array:
    """Half the squared Q(1) error of each square cell, `[T, ..., h, w]`.

    A cell's reward is the mean absolute change of its pixels. `observations` are floats,
    `[T + 1, ..., h × cell_size, w × cell_size, C]`, and `action_values` `[T + 1, ..., h, w, A]`.
    The rest are `[T, ...]`. An episode's last step uses row t + 1, like any other.
    """
    steps, *batch = actions.shape
    chex.assert_type(observations, float)  # Differences of bytes would wrap round.
    chex.assert_shape(action_values, (steps + 1, *batch, None, None, None))
    rows, columns = action_values.shape[-3:-1]
    chex.assert_shape(
        observations, (steps + 1, *batch, rows * cell_size, columns * cell_size, None)
    )
    assert_shape_or_scalar(discount_factor, actions.shape)
    change = jnp.abs(jnp.diff(observations, axis=0))
    r_t = change.reshape(steps, *batch, rows, cell_size, columns, cell_size, -1).mean((-4, -2, -1))

    def for_each_cell(x: ArrayLike) -> Array:
        return jnp.broadcast_to(jnp.expand_dims(x, (-2, -1)), r_t.shape)

    if done_t is not None:
        chex.assert_shape(done_t, actions.shape)
        done_t = for_each_cell(done_t)
    a_tm1, discount_t = for_each_cell(actions), for_each_cell(discount_factor)
    q_tm1, q_t = action_values[:-1], action_values[1:]
    return l2_loss(q_lambda(q_tm1, a_tm1, r_t, discount_t, q_t, 1.0, done_t=done_t))
