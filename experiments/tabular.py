"""Learns a table of values: python -m experiments.tabular --algorithm=sarsa --env=CliffWalking."""

import rljax
from experiments.dp import PRESETS as DISCOUNTS
from rljax import agents

ALGORITHMS = {
    "q_learning": agents.QLearning,
    "double_q": agents.DoubleQLearning,
    "sarsa": agents.Sarsa,
    "expected_sarsa": agents.ExpectedSarsa,
    "n_step_sarsa": agents.NStepSarsa,
    "sarsa_lambda": agents.SarsaLambda,
    "q_lambda": agents.QLambda,
    "monte_carlo": agents.MonteCarloControl,
    "mc_prediction": agents.MonteCarloPrediction,
    "td0": agents.TD0,
    "td_lambda": agents.TDLambda,
}

PRESETS: rljax.cli.Presets = {
    **DISCOUNTS,
    "*": {"total_steps": 1_000_000, "num_evals": 4},
    ("*", "*_lambda|n_step_sarsa|td0"): {"learning_rate": 0.1},
    ("*", "monte_carlo"): {"learning_rate": 0.01, "epsilon_fraction": 0.5, "total_steps": 10**7},
    ("Taxi-v4", "monte_carlo"): {"learning_rate": 0.03, "epsilon_fraction": 0.8},
    ("*", "mc_prediction"): {"sample_average": True},
    # Doors are certain, so one visit with α = 1 does what a sweep of value iteration does.
    ("Rooms*|*.csv", "q_learning|double_q"): {
        "learning_rate": 1.0,
        "learning_rate_decay": 0.0,
        "epsilon_end": 1.0,
    },
}

if __name__ == "__main__":
    rljax.cli.main(ALGORITHMS, PRESETS, env="Rooms")
