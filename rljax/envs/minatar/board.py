"""Boards: sets of cells on the 10 × 10 screen, as ten rows in which bit x marks column x."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

SIDE = 10
EDGE = SIDE - 1
FULL_ROW = 2**SIDE - 1
LINES = np.arange(SIDE, dtype=np.int32)


def is_on_screen(x: Array) -> Array:
    """Whether a coordinate is."""
    return (x >= 0) & (x <= EDGE)


def bit(x: Array) -> Array:
    """A row with only column `x` in it, or an empty one if that is off the screen."""
    return jnp.where(is_on_screen(x), 1 << x, 0)


def in_row(y: ArrayLike, row: ArrayLike) -> Array:
    """A board that is empty but for one row."""
    return jnp.where(y == LINES, row, 0)


def cells(x: Array, y: Array, is_there: Array) -> Array:
    """The board of some things, each argument `[things]`. They may share a cell."""
    return jnp.bitwise_or.reduce(in_row(y[:, None], jnp.where(is_there, bit(x), 0)[:, None]))


def lanes(rows: Array) -> Array:
    """The board whose eight middle rows are `rows`."""
    return jnp.pad(rows, 1)


def holds(board: Array, x: Array, y: ArrayLike) -> Array:
    """Whether a cell is in the board."""
    return (board & in_row(y, bit(x))).any()


def picture(boards: list[Array]) -> Array:
    """One channel for each board: `[10, 10, channels]` booleans."""
    return jnp.stack(boards, -1)[:, None] & (1 << LINES)[:, None] != 0
