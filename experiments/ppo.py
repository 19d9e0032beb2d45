"""Trains PPO: python -m experiments.ppo --env=Pendulum-v1."""

import rljax
from experiments.a2c import FOR_ATARI, FOR_MINATAR, FOR_STATES

_CONTINUOUS = {"entropy_weight": 0.0, "learning_rate": 1e-3, "initial_std": 1.0}

# The agent's own defaults are the preset for CartPole.
PRESETS: rljax.cli.Presets = {
    "Acrobot-v1": {"total_steps": 1_000_000, "num_envs": 32},
    "MountainCar-v0": {"total_steps": 500_000, "learning_rate": 3e-3, "lambda_": 0.9},
    "*Pendulum-v1": {**_CONTINUOUS, "total_steps": 300_000, "gamma": 0.98},
    "*MountainCarContinuous-v0|gymnasium:InvertedPendulum-v*": _CONTINUOUS,
    rljax.cli.FINITE: {**FOR_STATES, "total_steps": 500_000, "entropy_weight": 0.03},
    "FrozenLake*": {"total_steps": 1_000_000, "num_envs": 64},
    "CliffWalking-v1": {"entropy_weight": 0.1},
    "Taxi-v4": {"entropy_weight": 0.2},
    "MinAtar/*": {
        **FOR_MINATAR,
        "num_envs": 64,
        "num_epochs": 2,
        "num_minibatches": 8,
        "lambda_": 0.8,
    },
    rljax.cli.MUJOCO: {
        **_CONTINUOUS,
        "total_steps": 1_000_000,
        "num_evals": 4,
        "eval_episodes": 10,
        "num_envs": 32,
        "rollout_length": 128,
        "num_epochs": 8,
        "num_minibatches": 16,
        "initial_std": 0.5,
    },
    # Sized for a CPU. The authors' values are in papers/ppo_atari.flags.
    rljax.cli.ATARI: {
        **FOR_ATARI,
        "num_evals": 1,
        "convolutions": "tiny",
        "hidden": (256,),
        "layer_norm": True,
        "num_envs": 16,
        "rollout_length": 64,
        "num_epochs": 2,
        "num_minibatches": 16,
        "learning_rate": 8e-4,
        "lambda_": 0.9,
    },
    "gymnasium:ALE/Pong-v5": {"total_steps": 2_000_000},
}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.PPO, PRESETS)
