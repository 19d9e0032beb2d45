"""Trains AlphaZero: python -m experiments.alphazero --env=CartPole-v1."""

import rljax

PRESETS: rljax.cli.Presets = {}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.AlphaZero, PRESETS, env="CartPole-v1")
