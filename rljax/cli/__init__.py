"""The command line of every training script."""

from rljax.cli.family import Presets
from rljax.cli.script import main

__all__ = ["Presets", "main"]
