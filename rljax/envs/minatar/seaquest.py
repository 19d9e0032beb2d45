"""Seaquest: rescue divers and shoot enemies, and surface before the oxygen runs out."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from rljax._xla.words import word_below
from rljax.envs.minatar.board import EDGE, FULL_ROW, LINES, bit, cells, holds, in_row, is_on_screen
from rljax.envs.minatar.game import DOWN, FIRE, LEFT, RIGHT, UP, RampingGame, push

_FULL_TANK, _FULL_BOAT = 200, 6
_RELOAD, _ENEMY_RELOAD = 5, 10
_DIVER_PERIOD, _DIVER_PACE = 30, 5
# At the top speed, an enemy may appear in each of the 30 frames that one takes to cross.
_MOST_ENEMIES, _MOST_DIVERS, _MOST_TORPEDOES = 32, 2, 2


class Swimmers(NamedTuple):
    """Things that cross the screen, in a ring of slots. A free slot is off the screen."""

    x: Any
    y: Any
    heading: Any  # 1 or -1
    wait: Any  # Frames until the next move.
    added: Any  # A scalar: how many there have been.

    @classmethod
    def none(cls, slots: int) -> Swimmers:
        """An empty ring."""
        zeros = np.zeros(slots, int)
        return cls(zeros - 1, zeros, zeros, zeros, 0)

    @property
    def age(self) -> Array:
        """How many were added after each."""
        return (self.added - 1 - np.arange(len(self.x), dtype=np.int32)) % len(self.x)

    def add(self, is_due: Array, *values: Any) -> Swimmers:
        """If `is_due`, puts x, y, heading and wait in the oldest slot."""
        is_new = is_due & (self.age == len(self.x) - 1)
        fields = (jnp.where(is_new, new, old) for new, old in zip(values, self, strict=False))
        return Swimmers._make([*fields, self.added + is_due])

    def swim(self, pace: Any) -> Swimmers:
        """Moves those whose wait is over, which then wait for `pace` frames."""
        moves = self.wait == 0
        x = self.x + self.heading * (moves & is_on_screen(self.x))
        return self._replace(x=x, wait=jnp.where(moves, pace, self.wait - 1))

    def at(self, x: Array, y: Array) -> Array:
        """Marks those in a cell."""
        return (self.x == x) & (self.y == y) & is_on_screen(self.x)

    def without(self, is_gone: Array) -> Swimmers:
        """Frees some slots."""
        return self._replace(x=jnp.where(is_gone, -1, self.x))

    def board(self, is_shown: Any = True, behind: int = 0) -> Array:
        """Their cells, or the cells behind them."""
        return cells(self.x - behind * self.heading, self.y, is_on_screen(self.x) & is_shown)


class State(NamedTuple):
    """The submarine, what swims around it, and the clocks."""

    x: Any
    y: Any
    heading: Any
    oxygen: Any
    rescued: Any  # Below zero after a full boat is unloaded, as in the original.
    was_surfaced: Any
    torpedoes: Swimmers
    divers: Swimmers
    enemies: Swimmers
    is_sub: Any  # [enemies]; the others are fish.
    gun_wait: Any  # [enemies]
    leftward_bullets: Any  # A board.
    rightward_bullets: Any  # A board.
    reload_wait: Any
    enemy_wait: Any
    diver_wait: Any
    level: Any


class Seaquest(RampingGame):
    """An enemy pays 1, and surfacing with six divers pays for each cell of oxygen that is left.

    Surfacing costs a diver and makes the game harder. It is lost to a collision, to a bullet, to
    an empty tank, and by surfacing with no diver.
    """

    channels = (
        *("sub_front", "sub_back", "friendly_bullet", "trail", "enemy_bullet"),
        *("enemy_fish", "enemy_sub", "oxygen_gauge", "diver_gauge", "diver"),
    )

    def new_game(self, luck: Array) -> State:
        """The submarine is at the surface of an empty sea."""
        swimmers = map(Swimmers.none, (_MOST_TORPEDOES, _MOST_DIVERS, _MOST_ENEMIES))
        kinds, guns = np.zeros(_MOST_ENEMIES, bool), np.zeros(_MOST_ENEMIES, int)
        sea = *swimmers, kinds, guns, 0 * LINES, 0 * LINES
        return State._make([5, 0, -1, _FULL_TANK, 0, True, *sea, 0, 20, _DIVER_PERIOD, 0])

    def play(self, luck: Array, game: State, action: Array) -> tuple[State, Array, Array]:
        """Things appear, the submarine acts, and then torpedoes, divers and enemies move."""
        pace = jnp.maximum(5 - game.level // 2, 2)
        game = _steer(_spawn(luck, game, pace), action)
        game, torpedoed = _collide(game._replace(torpedoes=game.torpedoes.swim(0)))
        game, rammed, is_hit = _move_enemies(_move_divers(game), pace)
        game, bonus, is_out_of_air = _breathe(game, self.ramping)
        return game, torpedoed + rammed + bonus, is_hit | is_out_of_air

    def boards(self, game: State) -> list[Array]:
        """The bottom row has the gauges: oxygen from the left, and divers from the right."""
        gauge = (1 << jnp.maximum(game.rescued, 0)) - 1
        return [
            in_row(game.y, bit(game.x)),
            in_row(game.y, bit(game.x - game.heading)),
            game.torpedoes.board(),
            game.enemies.board(behind=1) | game.divers.board(behind=1),
            game.leftward_bullets | game.rightward_bullets,
            game.enemies.board(~game.is_sub),
            game.enemies.board(game.is_sub),
            in_row(EDGE, (1 << _oxygen_cells(game)) - 1),
            in_row(EDGE, gauge << (EDGE - game.rescued)),
            game.divers.board(),
        ]


def draw_entry(word: Array) -> tuple[Array, Array, Array]:
    """The column, row and heading of a thing that enters from either side."""
    side = word_below(word, 2)
    return EDGE * side, 1 + word_below(word << 1, 8), 1 - 2 * side


def _spawn(luck: Array, game: State, pace: Array) -> State:
    """Adds an enemy, unless it would meet another head on, and a diver, each when it is due."""
    enemies, (x, y, heading) = game.enemies, draw_entry(luck[0])
    is_oncoming = is_on_screen(enemies.x) & (enemies.y == y) & (enemies.heading != heading)
    enemy_is_due, diver_is_due = game.enemy_wait == 0, game.diver_wait == 0
    enters = enemy_is_due & ~is_oncoming.any()
    enemies = enemies.add(enters, x, y, heading, pace)
    is_new = enters & (enemies.age == 0)
    return game._replace(
        enemies=enemies,
        is_sub=jnp.where(is_new, word_below(luck[1], 3) == 0, game.is_sub),
        gun_wait=jnp.where(is_new, _ENEMY_RELOAD, game.gun_wait),
        divers=game.divers.add(diver_is_due, *draw_entry(luck[2]), _DIVER_PACE),
        enemy_wait=jnp.where(enemy_is_due, jnp.maximum(20 - game.level, 1), game.enemy_wait) - 1,
        diver_wait=jnp.where(diver_is_due, _DIVER_PERIOD, game.diver_wait) - 1,
    )


def _steer(game: State, action: Array) -> State:
    fires, dx = (action == FIRE) & (game.reload_wait == 0), push(action, RIGHT, LEFT)
    return game._replace(
        x=jnp.clip(game.x + dx, 0, EDGE),
        y=jnp.clip(game.y + push(action, DOWN, UP), 0, EDGE - 1),
        heading=jnp.where(dx == 0, game.heading, dx),
        torpedoes=game.torpedoes.add(fires, game.x, game.y, game.heading, 0),
        reload_wait=jnp.maximum(jnp.where(fires, _RELOAD, game.reload_wait) - 1, 0),
    )


def _collide(game: State, has_moved: Array | None = None) -> tuple[State, Array]:
    """Lets each torpedo destroy one enemy in its cell, and counts them.

    After the torpedoes' move, the newest goes first and prefers the oldest fish. After the
    enemies' move, it is all the other way round, and only those that `has_moved` can be hit.
    """
    enemies, torpedoes = game.enemies, game.torpedoes
    rank = enemies.age + _MOST_ENEMIES * ~game.is_sub
    ages = range(_MOST_TORPEDOES)
    if has_moved is not None:
        rank, ages = jnp.where(has_moved, 2 * _MOST_ENEMIES - rank, -1), ages[::-1]
    kills = jnp.int32(0)
    for age in ages:
        is_this = torpedoes.age == age
        ranks = jnp.where(enemies.at(*((is_this * c).sum() for c in torpedoes[:2])), rank, -1)
        hits = ranks.max() >= 0
        enemies = enemies.without(hits & (ranks == ranks.max()))
        torpedoes, kills = torpedoes.without(hits & is_this), kills + hits
    return game._replace(enemies=enemies, torpedoes=torpedoes), kills


def _move_divers(game: State) -> State:
    """Those that meet the submarine board it while there is room, the newest first."""
    divers, rescued = game.divers.swim(_DIVER_PACE), game.rescued
    meets = game.divers.at(game.x, game.y) | divers.at(game.x, game.y)
    for age in range(_MOST_DIVERS):
        boards = meets & (divers.age == age) & (rescued < _FULL_BOAT)
        divers, rescued = divers.without(boards), rescued + boards.any()
    return game._replace(divers=divers, rescued=rescued)


def _move_enemies(game: State, pace: Array) -> tuple[State, Array, Array]:
    """Also moves their bullets. Returns the enemies destroyed, and whether the submarine is."""
    before, enemies = game.enemies, game.enemies.swim(pace)
    rams = enemies.at(game.x, game.y)
    shoots = game.is_sub & (game.gun_wait == 0)
    leftward = game.leftward_bullets | enemies.board(shoots & (enemies.heading < 0))
    rightward = game.rightward_bullets | enemies.board(shoots & (enemies.heading > 0))
    game = game._replace(
        enemies=enemies,
        gun_wait=jnp.where(game.gun_wait == 0, _ENEMY_RELOAD, game.gun_wait - 1),
        leftward_bullets=leftward >> 1,
        rightward_bullets=(rightward << 1) & FULL_ROW,
    )
    swept = leftward | rightward | game.leftward_bullets | game.rightward_bullets
    is_hit = (before.at(game.x, game.y) | rams).any() | holds(swept, game.x, game.y)
    return *_collide(game, (enemies.x != before.x) & ~rams), is_hit


def _breathe(game: State, ramping: bool) -> tuple[State, Array, Array]:
    """Uses or refills the oxygen. Returns the reward, and whether the game is lost."""
    is_surfaced = game.y == 0
    emerges = is_surfaced & ~game.was_surfaced
    refills = emerges & (game.rescued != 0)
    unloads = emerges & (game.rescued == _FULL_BOAT)
    after = game._replace(
        oxygen=jnp.where(refills, _FULL_TANK, game.oxygen - ~is_surfaced),
        rescued=jnp.where(unloads, 0, game.rescued) - refills,
        was_surfaced=is_surfaced,
        level=game.level + (refills & ramping),
    )
    return after, unloads * _oxygen_cells(game), (game.oxygen <= 0) | (emerges & ~refills)


def _oxygen_cells(game: State) -> Array:
    return jnp.maximum(game.oxygen, 0) * 10 // _FULL_TANK
