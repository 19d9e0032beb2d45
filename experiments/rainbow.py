"""Trains Rainbow: python -m experiments.rainbow --env=MinAtar/Asterix."""

import rljax
from experiments import dqn

_COSTS = {"min_return": -100.0, "max_return": 0.0}

# Some of DQN's presets, but with noise in place of ε, and atoms that span each task's returns.
_CHANGES = {
    "Acrobot-v1": _COSTS,
    # The usual noise changes the action too often for the car to gather speed.
    "MountainCar-v0": {
        **_COSTS,
        "total_steps": 250_000,
        "buffer_size": 50_000,
        "num_atoms": 21,
        "initial_noise": 0.001,
        "normalize_observations": True,  # Then a random network heeds the speed, and rocks the car.
        "learning_rate": 1e-3,
        "target_period": 2000,
        "num_envs": 8,
        "rollout_length": 1,
    },
    "MinAtar/*": {"min_return": 0.0, "max_return": 30.0, "num_atoms": 31, "target_period": 1000},
    rljax.cli.ATARI: {"min_return": -10.0, "max_return": 10.0},
}
_FROM_DQN = {
    env: {**dqn.PRESETS[env], **changes, "epsilon_end": 0.0} for env, changes in _CHANGES.items()
}
PRESETS: rljax.cli.Presets = {
    "CartPole-v1": dqn.PRESETS["CartPole-v1"],
    **_FROM_DQN,
}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.Rainbow, PRESETS)
