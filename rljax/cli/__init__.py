"""The command line of every training script."""

from rljax.cli.family import ATARI, Presets
from rljax.cli.script import main

__all__ = ["ATARI", "Presets", "main"]
