"""Trains DQN: python -m experiments.dqn --seed=0."""

import rljax

_SWING_UP = {"gamma": 0.99, "activation": "tanh", "total_steps": 400_000}

# The agent's own defaults are the preset for CartPole.
PRESETS = {
    "Acrobot-v1": {
        **_SWING_UP,
        "learning_rate": 3e-3,
        "epsilon_end": 0.05,
        "target_period": 500,
        "scale_observations": False,  # Its spins stay far inside their bounds.
    },
    "MountainCar-v0": {
        **_SWING_UP,
        "learning_rate": 4e-3,
        "epsilon_end": 0.02,
        "epsilon_fraction": 0.05,
        "target_period": 1000,
        "buffer_size": 50_000,
        # Only a policy that is kept for most of an episode can stumble on the flag.
        "num_envs": 4,
        "rollout_length": 125,
    },
}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.DQN, PRESETS)
