"""Space Invaders: shoot waves of aliens before they land or shoot back."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rljax.envs.minatar.board import EDGE, LINES, in_row
from rljax.envs.minatar.game import FIRE, LEFT, RIGHT, RampingGame, push

_WAVE = np.where(LINES < 4, 0b0011111100, 0).astype(np.int32)
_RELOAD, _ALIEN_RELOAD = 5, 10
_SLOWEST_MARCH, _FASTEST_MARCH = 12, 6


class State(NamedTuple):
    """Three boards, and scalars."""

    aliens: Any
    shots: Any
    bombs: Any
    cannon: Any
    is_leftward: Any
    march_period: Any
    march_wait: Any
    shot_wait: Any
    bomb_wait: Any


class SpaceInvaders(RampingGame):
    """Each alien pays 1. The last few of a wave hurry, and each wave marches faster."""

    channels = "cannon", "alien", "alien_left", "alien_right", "friendly_bullet", "enemy_bullet"

    def new_game(self, luck: Array) -> State:
        """A wave of 24 is at the top."""
        empty = np.zeros_like(_WAVE)
        return State(_WAVE, empty, empty, 5, True, _SLOWEST_MARCH, _SLOWEST_MARCH, 0, _ALIEN_RELOAD)

    def play(self, luck: Array, game: State, action: Array) -> tuple[State, Array, Array]:
        """The cannon acts, the bullets fly, and the aliens may march and drop a bomb."""
        fires = (action == FIRE) & (game.shot_wait == 0)
        cannon = jnp.clip(game.cannon + push(action, RIGHT, LEFT), 0, EDGE)
        shots = jnp.pad(game.shots[1:], (0, 1)) | in_row(EDGE - 1, fires << cannon)
        bombs = jnp.pad(game.bombs[:-1], (1, 0))

        marches = game.march_wait == 0
        edge = jnp.where(game.is_leftward, 1, 1 << EDGE)
        turns = marches & (game.aliens & edge).any()
        sideways = jnp.where(game.is_leftward, game.aliens >> marches, game.aliens << marches)
        aliens = jnp.where(turns, jnp.roll(game.aliens, 1), sideways)
        is_hit = ((bombs[EDGE] | game.aliens[EDGE] | aliens[EDGE]) >> cannon) & 1 == 1
        has_landed = turns & (game.aliens[EDGE] != 0)

        drops = game.bomb_wait == 0
        kills = aliens & shots
        is_cleared = (aliens == kills).all()
        march_period = game.march_period - (is_cleared & self.ramping)
        pause = jnp.minimum(_count(game.aliens), game.march_period)
        after = State(
            aliens=jnp.where(is_cleared, _WAVE, aliens - kills),
            shots=shots - kills,
            bombs=bombs | drops * _bomber(aliens, cannon),
            cannon=cannon,
            is_leftward=game.is_leftward ^ turns,
            march_period=jnp.maximum(march_period, _FASTEST_MARCH),
            march_wait=jnp.where(marches, pause, game.march_wait) - 1,
            shot_wait=jnp.maximum(jnp.where(fires, _RELOAD, game.shot_wait) - 1, 0),
            bomb_wait=jnp.where(drops, _ALIEN_RELOAD, game.bomb_wait) - 1,
        )
        return after, _count(kills), is_hit | has_landed

    def boards(self, game: State) -> list[Array]:
        """The aliens show again in the channel of their heading."""
        heading = game.aliens * game.is_leftward, game.aliens * ~game.is_leftward
        return [in_row(EDGE, 1 << game.cannon), game.aliens, *heading, game.shots, game.bombs]


def _count(board: Array) -> Array:
    return jax.lax.population_count(board).sum()


def _bomber(aliens: Array, cannon: Array) -> Array:
    """The board of the lowest alien in the column nearest the cannon; the left one of two."""
    is_occupied = (jnp.bitwise_or.reduce(aliens) >> LINES) & 1 == 1
    # Distance ranks first, and the column in the low bits breaks ties.
    column = 1 << (jnp.where(is_occupied, 16 * jnp.abs(LINES - cannon) + LINES, 999).min() & 15)
    return in_row(jnp.where(aliens & column, LINES, 0).max(), column)
