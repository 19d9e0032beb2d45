"""Trains A2C: python -m experiments.a2c --env=Acrobot-v1."""

import rljax

# What the other on-policy scripts start from too.
FOR_STATES = {"hidden": (64,), "activation": "relu", "learning_rate": 1e-2}
FOR_PIXELS = {"activation": "relu", "shared": True, "entropy_weight": 0.01}
FOR_MINATAR = {
    **FOR_PIXELS,
    "total_steps": 5_000_000,
    "hidden": (128,),
    "layer_norm": True,
    "learning_rate": 3e-3,
}
FOR_ATARI = {
    **FOR_PIXELS,
    "total_steps": 10_000_000,
    "eval_episodes": 8,
    "hidden": (512,),
    "reward_clip": 1.0,
    "normalize_rewards": False,
}

PRESETS: rljax.cli.Presets = {
    "*CartPole-v1": {"total_steps": 300_000},
    "Acrobot-v1": {
        "total_steps": 3_000_000,
        "activation": "relu",
        "layer_norm": True,
        "gamma": 0.98,
        "lambda_": 0.8,
        "entropy_weight": 0.002,
        "learning_rate": 3e-3,
    },
    "MountainCar-v0": {
        "total_steps": 2_000_000,
        "gamma": 0.995,
        "num_envs": 8,
        "rollout_length": 32,
        "learning_rate": 5e-3,
    },
    "Pendulum-v1": {
        "total_steps": 1_000_000,
        "learning_rate": 1e-3,
        "gamma": 0.97,
        "entropy_weight": 0.0,
    },
    "MountainCarContinuous-v0": {
        "total_steps": 500_000,
        "gamma": 0.995,
        "learning_rate": 4e-3,
        "initial_std": 3.0,
        "entropy_weight": 0.01,
        "normalize_advantages": True,  # Or the mean more often runs off beyond full throttle.
    },
    rljax.cli.FINITE: {**FOR_STATES, "total_steps": 1_000_000, "entropy_weight": 0.01},
    "FrozenLake*": {"total_steps": 2_000_000, "num_envs": 64, "entropy_weight": 0.03},
    "CliffWalking-v1": {"entropy_weight": 0.05},
    # In full, the fine for a wrong pick-up teaches it never to try one.
    "Taxi-v4": {"reward_clip": 1.0, "num_envs": 64, "entropy_weight": 0.002},
    "MinAtar/*": {**FOR_MINATAR, "num_envs": 32},
    # The customary values, which have not been tuned here.
    rljax.cli.ATARI: {**FOR_ATARI, "rollout_length": 5, "learning_rate": 7e-4, "lambda_": 1.0},
}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.A2C, PRESETS)
