"""The command line of every training script."""

from rljax.cli.script import main

__all__ = ["main"]
