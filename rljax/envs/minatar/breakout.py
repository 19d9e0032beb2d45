"""Breakout: bounce a ball off the paddle into three rows of bricks."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from rljax._xla.words import word_below
from rljax.envs.minatar.board import EDGE, FULL_ROW, LINES, SIDE, in_row, is_on_screen
from rljax.envs.minatar.game import LEFT, RIGHT, Game, push

_WALL = 2 ** (3 * SIDE) - 1


class State(NamedTuple):
    """All scalars."""

    paddle: Any
    x: Any
    y: Any
    dx: Any
    dy: Any
    last_x: Any
    last_y: Any
    bricks: Any  # Rows 1 to 3, as thirty bits.
    was_touching: Any  # A ball that has just touched a brick passes through the next.


class Breakout(Game):
    """Each brick pays 1, and a cleared wall is rebuilt. The game is lost with the ball."""

    channels = "paddle", "ball", "trail", "brick"

    def new_game(self, luck: Array) -> State:
        """The ball falls from either side."""
        side = word_below(luck[0], 2)
        return State(4, EDGE * side, 3, 1 - 2 * side, 1, EDGE * side, 3, _WALL, False)

    def play(self, luck: Array, game: State, action: Array) -> tuple[State, Array, Array]:
        """The paddle moves, and then the ball."""
        paddle = jnp.clip(game.paddle + push(action, RIGHT, LEFT), 0, EDGE)
        x, y = game.x + game.dx, game.y + game.dy
        hits_side, hits_ceiling = ~is_on_screen(x), y < 0
        x, y = x.clip(0, EDGE), y.clip(0, EDGE)

        brick = game.bricks & jnp.where((y >= 1) & (y <= 3), 1 << (SIDE * (y - 1) + x), 0)
        breaks = (brick != 0) & ~game.was_touching
        bricks = game.bricks - jnp.where(breaks, brick, 0)

        is_down = y == EDGE
        head_on = is_down & (game.x == paddle)
        on_corner = is_down & ~head_on & (x == paddle)
        bounces = breaks | head_on | on_corner
        after = State(
            paddle=paddle,
            x=x,
            y=jnp.where(bounces, game.y, y),
            dx=jnp.where(hits_side ^ on_corner, -game.dx, game.dx),
            dy=jnp.where(bounces | hits_ceiling, -game.dy, game.dy),
            last_x=game.x,
            last_y=game.y,
            bricks=jnp.where(is_down & (bricks == 0), _WALL, bricks),
            was_touching=brick != 0,
        )
        return after, breaks, is_down & ~bounces

    def boards(self, game: State) -> list[Array]:
        """The trail is where the ball was."""
        wall = (game.bricks >> SIDE * (LINES - 1).clip(0, 2)) & FULL_ROW
        return [
            in_row(EDGE, 1 << game.paddle),
            in_row(game.y, 1 << game.x),
            in_row(game.last_y, 1 << game.last_x),
            jnp.where((LINES >= 1) & (LINES <= 3), wall, 0),
        ]
