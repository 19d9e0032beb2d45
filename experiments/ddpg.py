"""Trains DDPG: python -m experiments.ddpg --env=Pendulum-v1."""

import rljax
from experiments.sac import SHARED

PRESETS: rljax.cli.Presets = {
    **SHARED,
    "*MountainCarContinuous-v0": {"exploration_noise": 0.4},
    rljax.cli.MUJOCO: {
        **SHARED[rljax.cli.MUJOCO],
        "total_steps": 1_000_000,
        "updates_per_step": 0.375,
    },
}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.DDPG, PRESETS, env="Pendulum-v1")
