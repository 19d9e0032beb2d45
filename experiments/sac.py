"""Trains SAC: python -m experiments.sac --env=Pendulum-v1."""

import rljax
from experiments.dqn import OWN_UNITS

# What DDPG and TD3 use too.
SHARED: rljax.cli.Presets = {
    "Pendulum-v1|*:Pendulum-v1": {"total_steps": 10_000, "gamma": 0.98},
    # Only noise that keeps its direction rocks the car up to the flag.
    "MountainCarContinuous-v0|*:MountainCarContinuous-v0": {
        "total_steps": 40_000,
        "gamma": 0.995,
        "noise_correlation": 0.9,
        "learning_starts": 10_000,
        "updates_per_step": 0.25,
        "n_step": 5,
    },
    "gymnasium:InvertedPendulum-v*": {"total_steps": 20_000},
    "Pendulum-v1|*:Pendulum-v1|*:InvertedPendulum-v*|*MountainCarContinuous-v0": OWN_UNITS,
    # Sized for a CPU. The authors' values are in papers/.
    rljax.cli.MUJOCO: {
        "total_steps": 600_000,
        "num_evals": 4,
        "eval_episodes": 10,
        "num_envs": 8,
        "hidden": (128, 128),
        "buffer_size": 600_000,
        "learning_starts": 10_000,
        "updates_per_step": 0.25,
        "learning_rate": 2e-3,
    },
}
PRESETS: rljax.cli.Presets = {
    **SHARED,
    "*Pendulum-v1": {"total_steps": 8000, "learning_rate": 1e-2, "batch_size": 64},
    "*Pendulum-v1|*:InvertedPendulum-v*": {"initial_temperature": 1.0},
}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.SAC, PRESETS, env="Pendulum-v1")
