"""Finite MDPs as sparse tables, and what can be worked out from a table exactly."""

from rljax.mdp.dp import (
    NotConvergedError,
    Solution,
    greedy_policy,
    policy_evaluation,
    policy_iteration,
    value_iteration,
)
from rljax.mdp.forms import from_dense, from_reward_matrix
from rljax.mdp.npz import read_npz
from rljax.mdp.paths import best_paths
from rljax.mdp.spreadsheet import read_csv
from rljax.mdp.table import Table, from_outcomes

__all__ = [
    "NotConvergedError",
    "Solution",
    "Table",
    "best_paths",
    "from_dense",
    "from_outcomes",
    "from_reward_matrix",
    "greedy_policy",
    "policy_evaluation",
    "policy_iteration",
    "read_csv",
    "read_npz",
    "value_iteration",
]
