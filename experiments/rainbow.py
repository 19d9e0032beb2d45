"""Trains Rainbow: python -m experiments.rainbow --env=MinAtar/Breakout."""

import rljax

PRESETS: rljax.cli.Presets = {}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.Rainbow, PRESETS)
