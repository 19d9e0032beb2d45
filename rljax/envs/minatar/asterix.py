"""Asterix: collect the gold and dodge the enemies that cross eight lanes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from rljax._xla.words import word_below
from rljax.envs.minatar.board import EDGE, bit, in_row, is_on_screen, lanes
from rljax.envs.minatar.game import DOWN, LEFT, RIGHT, UP, RampingGame, push

_LANES = np.arange(8, dtype=np.int32)
_FRAMES_IN_A_LEVEL = 102
_GONE = -10  # The place of a lane's thing while it has none.


class State(NamedTuple):
    """The player, the one thing that each lane can hold, and the clocks."""

    x: Any
    y: Any
    place: Any  # [8]
    rightward: Any  # A bit for each lane.
    gold: Any  # A bit for each lane.
    spawn_wait: Any
    move_wait: Any
    frame: Any


class Asterix(RampingGame):
    """Gold pays 1, and an enemy ends the game. With time, things come sooner and move faster."""

    channels = "player", "enemy", "trail", "gold"

    def new_game(self, luck: Array) -> State:
        """The player is in the middle, and the lanes are empty."""
        return State(5, 5, np.full(8, _GONE), 0, 0, spawn_wait=10, move_wait=5, frame=0)

    def play(self, luck: Array, game: State, action: Array) -> tuple[State, Array, Array]:
        """A thing may appear, then the player moves, and then the things may."""
        level = game.frame // _FRAMES_IN_A_LEVEL * self.ramping
        spawns, moves = game.spawn_wait == 0, game.move_wait == 0
        game = _spawn(luck, game, spawns)
        x = jnp.clip(game.x + push(action, RIGHT, LEFT), 0, EDGE)
        y = jnp.clip(game.y + push(action, DOWN, UP), 1, 8)

        place = game.place + moves * _heading(game)
        is_met = (y == _LANES + 1) & ((game.place == x) | (place == x))
        meets, is_gold = is_met.any(), (game.gold >> (y - 1)) & 1 == 1
        # An enemy that the player runs into still moves on in the last frame.
        after = game._replace(
            x=x,
            y=y,
            place=jnp.where(is_on_screen(place) & ~(is_met & is_gold), place, _GONE),
            spawn_wait=jnp.where(spawns, jnp.maximum(10 - level, 1), game.spawn_wait) - 1,
            move_wait=jnp.where(moves, jnp.maximum(5 - level // 2, 1), game.move_wait) - 1,
            frame=game.frame + 1,
        )
        return after, meets & is_gold, meets & ~is_gold

    def boards(self, game: State) -> list[Array]:
        """A trail follows each thing."""
        things, is_gold = bit(game.place), (game.gold >> _LANES) & 1
        return [
            in_row(game.y, 1 << game.x),
            lanes(things * (1 - is_gold)),
            lanes(bit(game.place - _heading(game))),
            lanes(things * is_gold),
        ]


def _heading(game: State) -> Array:
    return 2 * ((game.rightward >> _LANES) & 1) - 1


def _spawn(luck: Array, game: State, is_due: Array) -> State:
    """Puts a thing at either end of a free lane, if there is one. A third are gold."""
    is_free = game.place == _GONE
    free = (is_free << _LANES).sum()
    rank = jax.lax.population_count(free & ((1 << _LANES) - 1))
    is_new = is_due & is_free & (rank == word_below(luck[2], jax.lax.population_count(free)))
    lane, is_rightward = (is_new << _LANES).sum(), word_below(luck[0], 2) == 0
    return game._replace(
        place=jnp.where(is_new, EDGE * ~is_rightward, game.place),
        rightward=game.rightward & ~lane | lane * is_rightward,
        gold=game.gold & ~lane | lane * (word_below(luck[1], 3) == 0),
    )
