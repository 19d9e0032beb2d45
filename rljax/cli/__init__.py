"""The command line of every script."""

from rljax.cli.family import ATARI, FINITE, MUJOCO, Presets
from rljax.cli.script import main

__all__ = ["ATARI", "FINITE", "MUJOCO", "Presets", "main"]
