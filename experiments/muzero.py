"""Trains MuZero: python -m experiments.muzero --env=CartPole-v1."""

import rljax

PRESETS: rljax.cli.Presets = {}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.MuZero, PRESETS, env="CartPole-v1")
