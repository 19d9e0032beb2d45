"""The five MinAtar games (Young and Tian, 2019), as pure array programs."""

from rljax.envs.minatar.asterix import Asterix
from rljax.envs.minatar.breakout import Breakout
from rljax.envs.minatar.freeway import Freeway
from rljax.envs.minatar.seaquest import Seaquest
from rljax.envs.minatar.space_invaders import SpaceInvaders

__all__ = ["Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders"]
