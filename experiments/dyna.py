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
}

if __name__ == "__main__":
    rljax.cli.main(ALGORITHMS, PRESETS, env="DynaMaze")
