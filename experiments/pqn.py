"""Trains PQN: python -m experiments.pqn --env=MinAtar/Breakout."""

import rljax

PRESETS = {
    "MinAtar/*": {
        "total_steps": 10_000_000,
        "num_envs": 128,
        "num_minibatches": 32,
        "hidden": (128,),
        "learning_rate": 5e-4,
        "epsilon_end": 0.05,
    },
}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.PQN, PRESETS)
