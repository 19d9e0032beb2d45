"""What a run folder of an earlier format lacks, and the values under which it runs as it did."""

import fnmatch
from collections.abc import Container
from typing import Any

import numpy as np

# For each format: a setting that marks a kind of agent, its subclasses included, and the settings
# that this kind gained in that format.
_ADDED_SETTINGS: dict[int, dict[str, dict[str, Any]]] = {
    2: {
        "num_simulations": {"num_outcomes": 1, "epsilon": None},
    },
}

# Patterns for the names of the arrays that states have gained, and what fills them.
_ADDED_ARRAYS: dict[str, float] = {
    "causes": 0,
    "blocks/*/diverged_row": 2**31 - 1,
    "*residue*": 0,
    "*/extra/1/estimated": 0,
    "*/largest_rewards/*": 1,
}


def added_settings(names: Container[str], format_version: int) -> dict[str, Any]:
    """The settings that an agent with fields of these `names` has gained since that format."""
    return {
        name: value
        for version, kinds in _ADDED_SETTINGS.items()
        for mark, added in kinds.items()
        if format_version < version and mark in names
        for name, value in added.items()
    }


def added_array(name: str, shape: tuple[int, ...], dtype: Any) -> np.ndarray | None:
    """What stands for an array that a checkpoint lacks, if an earlier format had no such array."""
    for pattern, value in _ADDED_ARRAYS.items():
        if fnmatch.fnmatchcase(name, pattern):
            return np.full(shape, value, dtype)
    return None
