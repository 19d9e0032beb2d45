"""Freeway: lead a chicken across eight lanes of traffic."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from rljax._xla.words import word_below
from rljax.envs.minatar.board import EDGE, in_row, lanes
from rljax.envs.minatar.game import DOWN, UP, Game, push

_LANES = np.arange(8, dtype=np.int32)
_CROSSING = 4  # The chicken's column.
_FRAMES_FOR_A_HOP = 3


class State(NamedTuple):
    """The chicken, and each lane's car."""

    y: Any
    hop_wait: Any
    place: Any  # [8]
    pace: Any  # [8]: the frames that a car waits between moves, negative if it drives left.
    wait: Any  # [8]


class Freeway(Game):
    """A crossing pays 1 and changes the traffic. A car sends the chicken back to the bottom.

    The game only runs out of time, which the screen does not show, so it ends by truncation.
    """

    channels = "chicken", "car", "speed1", "speed2", "speed3", "speed4", "speed5"

    max_steps = 2501

    def new_game(self, luck: Array) -> State:
        """Every car is at the left edge."""
        pace = draw_paces(luck)
        return State(EDGE, _FRAMES_FOR_A_HOP, np.zeros(8, np.int32), pace, jnp.abs(pace))

    def play(self, luck: Array, game: State, action: Array) -> tuple[State, Array, bool]:
        """The chicken may hop, and then the cars may move."""
        hop = push(action, DOWN, UP) * (game.hop_wait == 0)
        y = jnp.minimum(game.y + hop, EDGE)
        is_across = y == 0
        pace = jnp.where(is_across, draw_paces(luck), game.pace)
        wait = jnp.where(is_across, jnp.abs(pace), game.wait)

        place = _wrapped(game.place + jnp.sign(pace) * (wait == 0))
        is_hit = ((y == _LANES + 1) & ((game.place == _CROSSING) | (place == _CROSSING))).any()
        after = State(
            y=jnp.where(is_across | is_hit, EDGE, y),
            hop_wait=jnp.maximum(jnp.where(hop != 0, _FRAMES_FOR_A_HOP, game.hop_wait) - 1, 0),
            place=place,
            pace=pace,
            wait=jnp.where(wait == 0, jnp.abs(pace), wait - 1),
        )
        return after, is_across, False

    def boards(self, game: State) -> list[Array]:
        """A car's trail is in the channel of its pace."""
        trail = 1 << _wrapped(game.place - jnp.sign(game.pace))
        trails = [lanes(trail * (jnp.abs(game.pace) == pace)) for pace in range(1, 6)]
        return [in_row(game.y, 1 << _CROSSING), lanes(1 << game.place), *trails]


def draw_paces(luck: Array) -> Array:
    """From ±1 to ±5 for each lane: eight base-5 digits of one word, and eight bits of another."""
    size = 1 + word_below(luck[0] * (5**_LANES).astype(np.uint32), 5)
    return jnp.where((luck[1] >> _LANES.astype(np.uint32)) & 1, size, -size)


def _wrapped(x: Array) -> Array:
    return jnp.where(x < 0, EDGE, jnp.where(x > EDGE, 0, x))
