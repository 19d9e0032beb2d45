"""What the games share: the joystick, sticky actions, and the screen."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from rljax._xla.words import word_coin
from rljax.envs.minatar.board import SIDE, picture
from rljax.envs.timed import TimedEnvironment
from rljax.settings import UNIT, setting
from rljax.spaces import Box, Discrete

NOTHING, LEFT, UP, RIGHT, DOWN, FIRE = range(6)


class World(NamedTuple):
    """A game under way."""

    game: Any
    last_action: Array


class Game(TimedEnvironment):
    """A game's rules are functions of its `luck`: three random uint32 words for each call."""

    channels: ClassVar[tuple[str, ...]]

    max_steps = 10_000  # The originals have no limit, but some policies would play for ever.
    sticky: float = setting(0.1, "The chance that the last action is repeated instead.", UNIT)

    @property
    def observation_space(self) -> Box:
        """The screen, with a channel for each kind of thing."""
        return Box(0, 1, (SIDE, SIDE, len(self.channels)), np.bool_)

    @property
    def action_space(self) -> Discrete:
        """Nothing, left, up, right, down and fire, in every game."""
        return Discrete(6)

    def new_game(self, luck: Array) -> Any:
        """The first frame's state."""
        raise NotImplementedError

    def play(self, luck: Array, game: Any, action: Array) -> tuple[Any, ArrayLike, ArrayLike]:
        """Returns the next frame's state, the reward, and whether the game is lost."""
        raise NotImplementedError

    def boards(self, game: Any) -> list[Array]:
        """The cells that each channel shows."""
        raise NotImplementedError

    def start(self, key: Array) -> World:
        """Starts a game, with the joystick at rest."""
        game = self.new_game(jax.random.bits(key, (4,), jnp.uint32)[1:])
        return World(jax.tree.map(_strongly_typed, game), jnp.int32(NOTHING))

    def move(self, key: Array, world: World, action: Array) -> tuple[World, ArrayLike, ArrayLike]:
        """Plays one frame."""
        words = jax.random.bits(key, (4,), jnp.uint32)
        sticks = word_coin(words[0], self.sticky)
        action = jnp.where(sticks, world.last_action, action.astype(jnp.int32))
        game, reward, is_lost = self.play(words[1:], world.game, action)
        return World(game, action), reward, is_lost

    def observe(self, world: World) -> Array:
        """The screen."""
        return picture(self.boards(world.game))


class RampingGame(Game):
    """A game that speeds up."""

    ramping: bool = setting(True, "Whether the game grows harder.", static=True)


def push(action: Array, towards: int, away: int) -> Array:
    """1, -1 or 0: where the joystick points along one axis."""
    return jnp.int32(action == towards) - jnp.int32(action == away)


def _strongly_typed(x: ArrayLike) -> Array:
    return jnp.asarray(x, bool if jnp.result_type(x) == jnp.bool else jnp.int32)
