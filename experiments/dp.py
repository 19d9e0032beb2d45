"""Solves a finite MDP by dynamic programming: python -m experiments.dp --env=Rooms."""

import rljax
from rljax.agents import dp

ALGORITHMS = {
    "value_iteration": dp.ValueIteration,
    "policy_iteration": dp.PolicyIteration,
    "policy_evaluation": dp.PolicyEvaluation,
}

# The discounts with which these problems are posed.
PRESETS: rljax.cli.Presets = {
    "Rooms*|*.csv": {"gamma": 0.8},
    "DynaMaze": {"gamma": 0.95},
    "CliffWalking-v1|WindyGridworld|OpenGridworld|RandomWalk|MaximizationBias": {"gamma": 1.0},
}

if __name__ == "__main__":
    rljax.cli.main(ALGORITHMS, PRESETS, env="Rooms")
