"""Trains A2C: python -m experiments.a2c --env=CartPole-v1."""

import rljax

PRESETS: rljax.cli.Presets = {}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.A2C, PRESETS, env="CartPole-v1")
