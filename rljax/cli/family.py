"""What a script offers: its algorithms, and their presets."""

import fnmatch
from collections.abc import Mapping
from typing import Any, NamedTuple

from rljax import envs
from rljax.errors import unknown
from rljax.types import Agent

# A key is an environment's name, or a pair of that and either an algorithm's or a flag's
# `name=value`. Each may hold wildcards.
type Presets = Mapping[Any, Mapping[str, Any]]

# Keys for every Atari game, MuJoCo's running tasks, and the built-in finite MDPs.
ATARI = "gymnasium:ALE/*|gymnasium:ale_py:*|gymnasium:*NoFrameskip-v*"
MUJOCO = "|".join(
    f"gymnasium:{robot}-v*" for robot in ("Ant", "HalfCheetah", "Hopper", "Humanoid", "Walker2d")
)
FINITE = (
    "Rooms|Rooms-Episodic|Gridworld|OpenGridworld|WindyGridworld|DynaMaze|FrozenLake*-v1|"
    "CliffWalking-v1|Taxi-v4|RandomWalk|MaximizationBias|Baird"
)


class Family(NamedTuple):
    """The first algorithm is the default."""

    algorithms: Mapping[str, type[Agent]]
    presets: Presets
    default_env: str

    def pick(self, algorithm: str | None, saved_class: str | None = None) -> str:
        """The algorithm that is named, or else a resumed run's, or else the default."""
        if algorithm is None:
            saved = (name for name, cls in self.algorithms.items() if cls.__name__ == saved_class)
            return next(saved, next(iter(self.algorithms)))
        if algorithm not in self.algorithms:
            raise unknown("algorithm", algorithm, self.algorithms)
        return algorithm

    def preset(self, env_name: str, algorithm: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every preset that matches, merged so that later ones win."""
        env_name = envs.full_name(env_name)
        choices = [algorithm, *(f"{name}={value}" for name, value in given.items())]
        merged: dict[str, Any] = {}
        for key, values in self.presets.items():
            env_pattern, pattern = (key, "*") if isinstance(key, str) else key
            if _matches(env_name, env_pattern) and any(_matches(c, pattern) for c in choices):
                merged |= values
        return merged


def _matches(name: str, patterns: str) -> bool:
    return any(fnmatch.fnmatchcase(name.lower(), p) for p in patterns.lower().split("|"))
