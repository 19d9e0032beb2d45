"""What a script offers: its algorithms, and their presets."""

import fnmatch
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from rljax import envs
from rljax.errors import unknown
from rljax.types import Actor

# A key is an environment's name, or a pair of that and either an algorithm's or a flag's
# `name=value`. Each may hold wildcards.
type Presets = Mapping[Any, Mapping[str, Any]]

# Keys for every Atari game, MuJoCo's running tasks, and the built-in finite MDPs.
ATARI = "gymnasium:ALE/*|gymnasium:ale_py:*|gymnasium:*NoFrameskip-v*"
MUJOCO = "|".join(
    f"{library}:{robot}-v*"
    for library in ("gymnasium", "envpool")
    for robot in ("Ant", "HalfCheetah", "Hopper", "Humanoid", "Walker2d")
)
FINITE = (
    "Rooms|Rooms-Episodic|Gridworld|OpenGridworld|WindyGridworld|DynaMaze|FrozenLake*-v1|"
    "CliffWalking-v1|Taxi-v4|RandomWalk|MaximizationBias|Baird"
)


class Family(NamedTuple):
    """The first algorithm is the default."""

    algorithms: Mapping[str, type[Actor]]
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
        choices = [algorithm, *(f"{name}={value}" for name, value in given.items())]
        merged: dict[str, Any] = {}
        for _, pattern, values in self._for_env(env_name):
            if any(_matches(choice, pattern) for choice in choices):
                merged |= values
        return merged

    def is_tuned_for(self, env_name: str) -> bool:
        """Whether an environment is the default one, or a preset is for it in particular."""
        is_default = envs.full_name(env_name) == envs.full_name(self.default_env)
        return is_default or any(pattern != "*" for pattern, *_ in self._for_env(env_name))

    def depends_on(self, env_name: str, flags: Iterable[tuple[str, Any]]) -> bool:
        """Whether any of some flags, each with its value, brings a preset along."""
        patterns = "|".join(pattern for _, pattern, _ in self._for_env(env_name) if pattern != "*")
        return any(_matches(f"{flag}={value}", patterns) for flag, value in flags)

    def _for_env(self, env_name: str) -> Iterator[tuple[str, str, Mapping[str, Any]]]:
        for key, values in self.presets.items():
            env_pattern, pattern = (key, "*") if isinstance(key, str) else key
            if _matches(envs.full_name(env_name), env_pattern):
                yield env_pattern, pattern, values


def _matches(name: str, patterns: str) -> bool:
    return any(fnmatch.fnmatchcase(name.lower(), p) for p in patterns.lower().split("|"))
