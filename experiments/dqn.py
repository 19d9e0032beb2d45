"""Trains DQN: python -m experiments.dqn --seed=0."""

import rljax

# These tasks' presets are tuned for their own units.
OWN_UNITS = {"normalize_observations": False, "normalize_rewards": False}
_SWING_UP = {**OWN_UNITS, "activation": "tanh", "total_steps": 400_000, "updates_per_step": 0.1}
_SHORTER_SIGHTED = {
    "gamma": 0.995,
    "target_period": 200,
    "learning_rate": 3e-3,
    "normalize_observations": True,
}

PRESETS: rljax.cli.Presets = {
    "CartPole-v1": {
        **OWN_UNITS,
        "gamma": 0.998,
        "learning_rate": 1e-2,
        "updates_per_step": 0.1,
        "target_period": 400,
    },
    ("CartPole-v1", "head=quantile"): {
        "num_atoms": 10,
        "huber_delta": 100.0,  # At 1, a rare fall weighs no more than any other error.
        "learning_rate": 4e-3,
        "updates_per_step": 0.25,
        "epsilon_end": 0.15,
        "buffer_size": 10_000,
        "scale_observations": False,
    },
    ("CartPole-v1", "head=categorical"): {
        **_SHORTER_SIGHTED,
        "epsilon_end": 0.1,
        "num_atoms": 26,
        "min_return": 0.0,
        "max_return": 200.0,
    },
    ("CartPole-v1", "action_input=true"): {
        **_SHORTER_SIGHTED,
        "epsilon_end": 0.2,
        "batch_size": 32,
        "updates_per_step": 0.3,
        "learning_rate": 7e-4,
    },
    ("CartPole-v1", "replay=false"): {"target_period": 50},
    "Acrobot-v1": {
        **_SWING_UP,
        "learning_rate": 3e-3,
        "epsilon_end": 0.05,
        "target_period": 500,
        "scale_observations": False,  # Its spins stay far inside their bounds.
    },
    "MountainCar-v0": {
        **_SWING_UP,
        "total_steps": 600_000,
        "normalize_observations": True,
        "learning_rate": 4e-3,
        "epsilon_end": 0.02,
        "epsilon_fraction": 0.05,
        "target_period": 1000,
        # Only a policy that is kept for most of an episode can stumble on the flag.
        "num_envs": 4,
        "rollout_length": 125,
    },
    "MinAtar/*": {
        **OWN_UNITS,
        "total_steps": 2_000_000,
        "num_envs": 32,
        "updates_per_step": 1 / 32,
        "hidden": (128,),
        "learning_rate": 2e-3,
        "epsilon_end": 0.02,
        "learning_starts": 5000,
        "target_period": 4000,
    },
    "MinAtar/Breakout|MinAtar/SpaceInvaders": {"learning_rate": 1e-3},
    "MinAtar/Seaquest|MinAtar/SpaceInvaders": {"total_steps": 3_000_000},
    "MinAtar/SpaceInvaders": {"target_period": 16_000},
    # Sized for a CPU. The authors' values are in papers/dqn_atari.flags.
    rljax.cli.ATARI: {
        "total_steps": 10_000_000,
        "num_evals": 1,
        "eval_episodes": 8,
        "eval_epsilon": 0.001,
        "reward_clip": 1.0,
        "gamma": 0.98,
        "convolutions": "tiny",
        "hidden": (256,),
        "num_envs": 16,
        "updates_per_step": 1 / 16,
        "buffer_size": 100_000,
        "learning_rate": 3e-4,
        "epsilon_end": 0.01,
        "learning_starts": 10_000,
        "target_period": 2000,
    },
    "gymnasium:ALE/Pong-v5": {"total_steps": 1_500_000},
}

if __name__ == "__main__":
    rljax.cli.main(rljax.agents.DQN, PRESETS)
