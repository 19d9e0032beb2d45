"""Trains REINFORCE: python -m experiments.reinforce --nobaseline."""

import rljax
from experiments.a2c import FOR_MINATAR, FOR_STATES

PRESETS: rljax.cli.Presets = {
    "*CartPole-v1": {"total_steps": 500_000},
    "MountainCar-v0|Pendulum-v1": {"total_steps": 2_000_000},
    "Acrobot-v1": {
        "total_steps": 4_000_000,
        "hidden": (32, 32),
        "activation": "relu",
        "layer_norm": True,
        "gamma": 0.98,
        "learning_rate": 5e-3,
        "entropy_weight": 0.002,
    },
    ("Acrobot-v1", "baseline=false"): {
        "hidden": (32,),
        "activation": "tanh",
        "layer_norm": False,
        "gamma": 0.995,
        "learning_rate": 3e-3,
        "entropy_weight": 0.01,
    },
    "MountainCar-v0": {"learning_rate": 5e-3, "entropy_weight": 0.0},
    "Pendulum-v1": {"gamma": 0.97, "num_envs": 8, "rollout_length": 200, "entropy_weight": 0.0},
    "MountainCarContinuous-v0": {"total_steps": 500_000, "gamma": 0.997, "initial_std": 3.0},
    rljax.cli.FINITE: {**FOR_STATES, "total_steps": 1_000_000, "entropy_weight": 0.01},
    "FrozenLake*": {"total_steps": 3_000_000, "num_envs": 16, "entropy_weight": 0.05},
    "CliffWalking-v1": {"gamma": 0.95, "entropy_weight": 0.03},
    "Taxi-v4": {"reward_clip": 1.0, "gamma": 0.9, "entropy_weight": 0.002},
    "MinAtar/*": {**FOR_MINATAR, "num_envs": 8, "rollout_length": 128},
}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.REINFORCE, PRESETS)
