"""What a run folder of an earlier format lacks, and the values under which it runs as it did."""

import fnmatch
import itertools
import math
import re
from collections.abc import Callable, Container, Iterator, Mapping
from typing import Any

import numpy as np

# For each format: a setting that marks a kind of agent, its subclasses included, and the settings
# that this kind gained in that format.
_ADDED_SETTINGS: dict[int, dict[str, dict[str, Any]]] = {
    2: {
        "num_simulations": {"num_outcomes": 1, "epsilon": None},
        "scale_observations": {"normalize_observations": False, "normalize_images": False},
        "convolutions": {"precision": "float32"},
        "learning_starts": {"normalize_rewards": False},
        "num_epochs": {"normalize_rewards": False},
        "num_tilings": {"observation_scales": "bounds"},
    },
}
_PLANNERS = {"num_simulations", "ensemble_size"}  # They have always had units of their own.
# The values that make a Gymnasium environment behave as it did in format 1.
CHANGED_IN_GYMNASIUM = {"reseed": True, "flatten_observations": True, "use_masks": False}
_ADDED_TO_GYMNASIUM: dict[str, Any] = {
    **CHANGED_IN_GYMNASIUM,
    "parallel": "auto",
    "max_instances": None,
    "max_idle_steps": None,
}

# Patterns for the names of the arrays that states have gained, and what fills them.
_ADDED_ARRAYS: dict[str, float] = {
    "causes": 0,
    "*/env_state/handle": 0,
    "blocks/*/diverged_row": 2**31 - 1,
    "*residue*": 0,
    "*/visits/estimated": 0,
    "*/largest_rewards/*": 1,
}

# Patterns for today's names of arrays, and what format 1 may have called them.
_RENAMED_ARRAYS = (
    (r"^(params/\d+|.*?/agent/params)/", r"\1/network/"),
    ("with_bonus", "hopeful"),
    ("agent/replay/", "agent/experience/"),
    ("agent/(params|opt_state)/", r"agent/learners/actor/\1/"),
    (r"agent/critics/(\d)/", r"agent/learners/critics/\1/params/"),
    (r"agent/critic_opt_states/(\d)/", r"agent/learners/critics/\1/opt_state/"),
    ("agent/target_", "agent/learners/target_"),
    ("agent/log_temperature", "agent/learners/log_temperature/params"),
    ("agent/temperature_", "agent/learners/log_temperature/"),
    ("agent/(replay|sums|trace|correction)", "agent/extra"),
    ("agent/(trace|window|model)", "agent/extra/0"),
    ("agent/(q_old|visits|agenda)", "agent/extra/1"),
    ("agent/(model|tried_at|visited)(/states)?", r"agent/extra/\1"),
    ("agent/visited/size", "agent/extra/num_visited"),
)
_FORMAT_1_LONG = 8192


def saved_name(name: str, saved: Container[str]) -> str | None:
    """What a checkpoint calls an array, if it holds it."""
    former = (re.sub(pattern, old, name, count=1) for pattern, old in _RENAMED_ARRAYS)
    return next((each for each in itertools.chain([name], former) if each in saved), None)


def unpacked_moments(
    read: Callable[[int, tuple[int, ...]], Any], shapes: tuple[tuple[int, ...], ...]
) -> Iterator[Any]:
    """An optimizer's arrays of these shapes, from format 1's, which `read(number, shape)` gives.

    Number 0 held the short arrays end to end, and the long ones followed it.
    """
    sizes, numbers, start = list(map(math.prod, shapes)), itertools.count(1), 0
    vector = np.asarray(read(0, (sum(size for size in sizes if size < _FORMAT_1_LONG),)))
    for shape, size in zip(shapes, sizes, strict=True):
        if size >= _FORMAT_1_LONG:
            yield read(next(numbers), shape)
        else:
            yield vector[..., start : (start := start + size)].reshape(vector.shape[:-1] + shape)


def added_settings(saved: Mapping[str, Any], format_version: int) -> dict[str, Any]:
    """The settings that a saved agent or environment may have gained since that format."""
    if saved.get("class") == "GymnasiumEnv":
        return _ADDED_TO_GYMNASIUM if format_version < 2 else {}
    is_agent = "max_steps" not in saved
    return {
        name: value
        for version, kinds in _ADDED_SETTINGS.items()
        for mark, added in kinds.items()
        if format_version < version and mark in saved and is_agent
        for name, value in added.items()
        if name not in saved and not (name == "normalize_rewards" and saved.keys() & _PLANNERS)
    }


def host(arrays: Mapping[str, Any], prefix: str) -> dict[str, Any] | None:
    """A Gymnasium session, from format 1's seed and actions of each episode; None for others."""
    name = f"{prefix}/state/episodes/env_state"
    if f"{name}/cursor" not in arrays or f"{name}/actions" not in arrays:
        return None
    cursors, actions = arrays[f"{name}/cursor"], arrays[f"{name}/actions"]
    actions = actions.reshape(-1, *actions.shape[cursors.ndim - 1 :])
    seeds, times = cursors.reshape(-1, 4)[:, :2].T.tolist()
    return {
        "starts": [(seed, None) for seed in seeds],
        "firsts": [None] * len(seeds),
        "actions": [each[:time].tolist() for each, time in zip(actions, times, strict=True)],
        "ends": [],
        "statistics": [],
    }


def added_array(name: str, shape: tuple[int, ...], dtype: Any) -> np.ndarray | None:
    """What stands for an array that a checkpoint lacks, if an earlier format had no such array."""
    for pattern, value in _ADDED_ARRAYS.items():
        if fnmatch.fnmatchcase(name, pattern):
            return np.full(shape, value, dtype)
    return None
