"""Trains PQN: python -m experiments.pqn --env=MinAtar/Breakout."""

import rljax

# The agent's own defaults are the preset for CartPole.
PRESETS: rljax.cli.Presets = {
    "CartPole-v1|gymnasium:CartPole-v1": {"total_steps": 300_000},
    "CartPole-v1": {"normalize_observations": False},
    "Acrobot-v1": {
        "total_steps": 1_000_000,
        "learning_rate": 3e-3,
        "epsilon_end": 0.05,
        "scale_observations": False,
    },
    "MountainCar-v0": {
        "total_steps": 2_000_000,
        "learning_rate": 3e-3,
        "lambda_": 0.98,
        # Only a policy that is kept for most of an episode can stumble on the flag.
        "num_envs": 8,
        "rollout_length": 128,
        "epsilon_end": 0.05,
        "epsilon_fraction": 0.02,
    },
    "gymnasium:LunarLander-v3": {
        "total_steps": 1_000_000,
        "gamma": 0.995,
        "learning_rate": 2e-3,
        "lambda_": 0.9,
        "epsilon_end": 0.05,
        "scale_observations": False,
    },
    "MinAtar/*": {
        "total_steps": 5_000_000,
        "num_envs": 128,
        "rollout_length": 16,
        "num_epochs": 1,
        "hidden": (128,),
        "learning_rate": 2e-3,
        "epsilon_end": 0.02,
    },
    # Sized for a CPU. The authors' values are in papers/pqn_atari.flags.
    rljax.cli.ATARI: {
        "total_steps": 4_500_000,
        "num_evals": 1,
        "eval_episodes": 8,
        "eval_epsilon": 0.001,
        "reward_clip": 1.0,
        "convolutions": "small",
        "hidden": (256,),
        "num_epochs": 1,
        "num_minibatches": 32,
        "optimizer": "radam",
        "learning_rate": 6e-4,
        "lambda_": 0.75,
        "epsilon_end": 0.005,
    },
    "gymnasium:ALE/Pong-v5": {"total_steps": 2_500_000},
}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.PQN, PRESETS)
