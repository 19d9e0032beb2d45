"""Trains TD3: python -m experiments.td3 --env=Pendulum-v1."""

import rljax
from experiments.ddpg import PRESETS

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.TD3, PRESETS, env="Pendulum-v1")
