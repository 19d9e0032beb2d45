"""Trains MuZero: python -m experiments.muzero --env=CartPole-v1."""

import rljax
from experiments import alphazero

PRESETS: rljax.cli.Presets = {
    **alphazero.PRESETS,
    "*CartPole-v1": {"total_steps": 200_000},
    # These are deterministic, which MuZero cannot tell of Acrobot or of a Gymnasium environment.
    "*CartPole-v1|*Acrobot-v1": {"num_outcomes": 1},
    # The model needs many tries of rare actions, and noisy returns must not drown its own losses.
    "FrozenLake*": {
        "total_steps": 600_000,
        "num_envs": 64,
        "buffer_size": 40_000,
        "batch_size": 256,
        "updates_per_step": 1 / 64,
        "lambda_": 0.9,
        "value_weight": 1.0,
        "num_outcomes": 4,
        "latent_size": 16,
        "unroll_steps": 1,
    },
}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.MuZero, PRESETS, env="CartPole-v1")
