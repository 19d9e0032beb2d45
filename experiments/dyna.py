"""Learns a table and plans in it: python -m experiments.dyna --planning_steps=50."""

import rljax
from experiments.dp import PRESETS as DISCOUNTS
from rljax import agents

ALGORITHMS = {
    "dyna_q": agents.DynaQ,
    "dyna_q_plus": agents.DynaQPlus,
    "prioritized_sweeping": agents.PrioritizedSweeping,
}

PRESETS: rljax.cli.Presets = {
    **DISCOUNTS,
    "*": {"num_evals": 4},
    "FrozenLake*|Taxi-v4|MaximizationBias": {"total_steps": 1_000_000},
    # Where outcomes vary, a draw from the model is noisy, and rare states need visits.
    "FrozenLake*": {"epsilon_end": 0.5},
    ("FrozenLake*|MaximizationBias", "dyna_q*"): {"learning_rate": 0.05},
}

if __name__ == "__main__":
    rljax.cli.main(ALGORITHMS, PRESETS, env="DynaMaze")
