"""Trains REINFORCE: python -m experiments.reinforce --env=CartPole-v1."""

import rljax

PRESETS: rljax.cli.Presets = {}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.REINFORCE, PRESETS, env="CartPole-v1")
