"""Evaluates a saved agent and films it: python -m experiments.play runs/NAME."""

from rljax.cli import play

if __name__ == "__main__":
    play.main()
