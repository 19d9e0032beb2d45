"""Trains DDPG: python -m experiments.ddpg --env=Pendulum-v1."""

import rljax
from experiments.sac import SHARED

PRESETS: rljax.cli.Presets = {**SHARED, "*MountainCarContinuous-v0": {"exploration_noise": 0.4}}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.DDPG, PRESETS, env="Pendulum-v1")
