"""Learns linear values: python -m experiments.linear --algorithm=sarsa_lambda --features=tiles."""

import rljax
from experiments.dp import PRESETS as DISCOUNTS
from rljax import agents
from rljax.envs import Baird

ALGORITHMS = {
    "sarsa_lambda": agents.SarsaLambda,
    "true_online_sarsa": agents.TrueOnlineSarsa,
    "sarsa": agents.Sarsa,
    "expected_sarsa": agents.ExpectedSarsa,
    "n_step_sarsa": agents.NStepSarsa,
    "q_learning": agents.QLearning,
    "double_q": agents.DoubleQLearning,
    "q_lambda": agents.QLambda,
    "gradient_mc": agents.MonteCarloPrediction,
    "td0": agents.TD0,
    "td_lambda": agents.TDLambda,
    "tdc": agents.TDC,
    "lstd": agents.LSTD,
    "lspi": agents.LSPI,
    "fqi": agents.FittedQ,
    "fqi_trees": agents.FittedQ,
}

PRESETS: rljax.cli.Presets = {
    **DISCOUNTS,
    "*": {"features": "tiles", "total_steps": 300_000},
    ("*", "lstd|lspi|fqi*"): {
        "features": "rbf",
        "bins": 6,
        "total_steps": 30_000,
        "buffer_size": 30_000,
        "rollout_length": 200,
    },
    # Every step costs, so values that start at zero do the exploring.
    "MountainCar-v0|Acrobot-v1": {"epsilon_start": 0.0, "epsilon_end": 0.0},
    "CartPole-v1|Acrobot-v1": {"bins": 4},
    ("Acrobot-v1", "sarsa_lambda"): {"gamma": 1.0, "learning_rate": 0.3, "epsilon_end": 0.02},
    ("CartPole-v1", "sarsa|q_learning"): {"gamma": 0.97, "bins": 6},
    ("CartPole-v1", "lstd|lspi|fqi*"): {"bins": 3, "gamma": 0.95, "epsilon_end": 0.3},
    ("Acrobot-v1", "lstd|lspi|fqi*"): {"features": "fourier", "order": 1, "epsilon_end": 0.1},
    ("MountainCar-v0", "lspi|fqi*"): {"gamma": 0.95, "epsilon_end": 0.1},
    ("MountainCar-v0|CartPole-v1", "lspi"): {"rollout_length": 300, "num_iterations": 3},
    ("CartPole-v1", "lspi"): {"gamma": 0.9, "ridge": 0.3},
    ("MountainCar-v0", "lspi"): {"bins": 8, "gamma": 0.98, "ridge": 0.1},
    ("*", "fqi_trees"): {
        "regressor": "trees",
        "features": "raw",
        "num_envs": 50,
        "rollout_length": 100,
        "num_iterations": 12,
    },
    ("CartPole-v1", "fqi_trees"): {"gamma": 0.99, "epsilon_end": 0.5},
    ("Baird", "td0|td_lambda|tdc|lstd|gradient_mc"): {
        **Baird.agent_settings(),
        "learning_rate": 0.005,
        "learning_rate_decay": 0.0,
        "correction_ratio": 10.0,
        "total_steps": 10_000,
    },
}

if __name__ == "__main__":
    rljax.cli.main(ALGORITHMS, PRESETS, env="MountainCar-v0")
