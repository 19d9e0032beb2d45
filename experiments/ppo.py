"""Trains PPO: python -m experiments.ppo --env=CartPole-v1."""

import rljax

PRESETS: rljax.cli.Presets = {}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.PPO, PRESETS, env="CartPole-v1")
