"""Solves a finite MDP by dynamic programming: python -m experiments.dp --env=Rooms."""

import rljax
from rljax.mdp import solvers

ALGORITHMS = {
    "value_iteration": solvers.ValueIteration,
    "policy_iteration": solvers.PolicyIteration,
    "policy_evaluation": solvers.PolicyEvaluation,
}

# The discounts with which these problems are posed.
PRESETS: rljax.cli.Presets = {
    "Rooms*|*.csv": {"gamma": 0.8},
    "DynaMaze": {"gamma": 0.95},
    "CliffWalking-v1|WindyGridworld|OpenGridworld|RandomWalk|MaximizationBias": {"gamma": 1.0},
}

if __name__ == "__main__":
    rljax.cli.main(ALGORITHMS, PRESETS, env="Rooms")
