"""Trains Rainbow: python -m experiments.rainbow --env=MinAtar/Asterix."""

import rljax
from experiments import dqn

# DQN's presets, but with noise in place of ε, and atoms that span each task's returns.
_CHANGES = {
    "Acrobot-v1|MountainCar-v0": {"min_return": -100.0, "max_return": 0.0},
    "MinAtar/*": {"min_return": 0.0, "max_return": 30.0, "num_atoms": 31, "learning_rate": 1e-3},
    rljax.cli.ATARI: {"min_return": -10.0, "max_return": 10.0},
}
PRESETS = {
    env: {**dqn.PRESETS.get(env, {}), **_CHANGES.get(env, {}), "epsilon_end": 0.0}
    for env in [*dqn.PRESETS, *_CHANGES]
    if isinstance(env, str)
}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.Rainbow, PRESETS)
