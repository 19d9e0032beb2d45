"""Trains Rainbow: python -m experiments.rainbow --env=MinAtar/Breakout."""

import rljax
from experiments.dqn import PRESETS as DQN_PRESETS

# DQN's presets, with atoms that span each task's returns.
_CHANGES: rljax.cli.Presets = {
    "Acrobot-v1|MountainCar-v0": {"min_return": -100.0, "max_return": 0.0},
    "MinAtar/*": {"min_return": 0.0, "max_return": 30.0, "num_atoms": 31, "learning_rate": 1e-3},
    rljax.cli.ATARI: {"min_return": -10.0, "max_return": 10.0, "epsilon_end": 0.0},
}
PRESETS = {
    env: {**DQN_PRESETS.get(env, {}), **_CHANGES.get(env, {})} for env in [*DQN_PRESETS, *_CHANGES]
}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.Rainbow, PRESETS)
