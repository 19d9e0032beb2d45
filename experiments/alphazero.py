"""Trains AlphaZero: python -m experiments.alphazero --env=CartPole-v1."""

import rljax

# The agent's own defaults are the preset for CartPole.
PRESETS: rljax.cli.Presets = {
    "CartPole-v1": {"normalize_observations": False},
    "*Acrobot-v1": {
        "total_steps": 300_000,
        "lambda_": 0.95,
        "buffer_size": 8000,
        "scale_observations": False,
    },
    "MinAtar/*": {
        "total_steps": 500_000,
        "eval_episodes": 8,
        "lambda_": 0.95,
        "num_envs": 32,
        "buffer_size": 8000,
        "updates_per_step": 0.02,
        "hidden": (128,),
        "num_outcomes": 1,  # Each costs a pass of the network, and chance matters little here.
    },
}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.AlphaZero, PRESETS, env="CartPole-v1")
