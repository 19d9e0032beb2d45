"""Trains MuZero: python -m experiments.muzero --env=CartPole-v1."""

import rljax
from experiments import alphazero

PRESETS: rljax.cli.Presets = {**alphazero.PRESETS, "*CartPole-v1": {"total_steps": 200_000}}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.MuZero, PRESETS, env="CartPole-v1")
