"""Environments by name."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rljax.envs import gridworld, minatar, probes, textbook
from rljax.envs.acrobot import Acrobot
from rljax.envs.adapters.factory import from_factory
from rljax.envs.adapters.gym import from_envpool, from_gymnasium
from rljax.envs.adapters.gymnax import from_gymnax
from rljax.envs.adapters.hosted import GymnasiumEnv
from rljax.envs.cartpole import CartPole
from rljax.envs.finite import FiniteMDP
from rljax.envs.mountain_car import MountainCar, MountainCarContinuous
from rljax.envs.pendulum import Pendulum
from rljax.envs.taxi import Taxi
from rljax.errors import InputError, unknown
from rljax.mdp import read_csv, read_npz
from rljax.settings import cleaned, settings_of
from rljax.system.files import read_text, user_path
from rljax.types import Environment

_BUILT_IN: dict[str, Callable[[], Environment]] = {
    "CartPole-v1": CartPole,
    "Acrobot-v1": Acrobot,
    "MountainCar-v0": MountainCar,
    "MountainCarContinuous-v0": MountainCarContinuous,
    "Pendulum-v1": Pendulum,
    "Rooms": textbook.rooms,
    "Rooms-Episodic": functools.partial(textbook.rooms, episodic=True),
    "Gridworld": gridworld.Gridworld,
    "OpenGridworld": gridworld.OpenGridworld,
    "FrozenLake-v1": gridworld.frozen_lake,
    "FrozenLake8x8-v1": functools.partial(gridworld.frozen_lake, large=True),
    "CliffWalking-v1": gridworld.cliff_walking,
    "WindyGridworld": gridworld.windy_gridworld,
    "DynaMaze": gridworld.dyna_maze,
    "Taxi-v4": Taxi,
    "RandomWalk": textbook.RandomWalk,
    "MaximizationBias": textbook.MaximizationBias,
    "Baird": textbook.Baird,
    "MinAtar/Asterix": minatar.Asterix,
    "MinAtar/Breakout": minatar.Breakout,
    "MinAtar/Freeway": minatar.Freeway,
    "MinAtar/Seaquest": minatar.Seaquest,
    "MinAtar/SpaceInvaders": minatar.SpaceInvaders,
    "Probe/Counter": probes.Counter,
    "Probe/Delay": probes.Delay,
    "Probe/Endless": probes.Endless,
    "Probe/Match": probes.Match,
    "Probe/Recall": probes.Recall,
}
# Gymnasium's earlier versions of these two differ only in their options.
_ALIASES = {"Taxi-v3": "Taxi-v4", "CliffWalking-v0": "CliffWalking-v1"} | {
    name.partition("-v")[0]: name for name in _BUILT_IN
}
_FILES: dict[str, Callable[[Path], Environment]] = {
    ".csv": lambda path: textbook.maze_of_doors(read_csv(path)),
    ".npz": lambda path: FiniteMDP(source=read_npz(path)),
    ".txt": lambda path: gridworld.Gridworld(map=read_text(path)),
}
_LIBRARIES: dict[str, Callable[..., Environment]] = {
    "gymnasium": from_gymnasium,
    "envpool": from_envpool,
    "gymnax": from_gymnax,
}


def names() -> list[str]:
    """The names of the built-in environments."""
    return list(_BUILT_IN)


def full_name(name: str) -> str:
    """Adds what may be left out: a built-in environment's version, or Atari's `gymnasium:`."""
    return f"gymnasium:{name}" if name.startswith("ALE/") else _ALIASES.get(name, name)


def names_a_module(name: str) -> bool:
    """Whether making this environment imports a module that the name picks."""
    prefix, _, rest = name.partition(":")
    return ":" in rest if prefix in _LIBRARIES else ":" in name and not _is_file(name)


def _is_file(name: str) -> bool:
    return Path(name).suffix.lower() in _FILES


def is_passed_on(name: str, parameter: str) -> bool:
    """Whether a parameter is for the library that makes the environment, and not rljax's own."""
    own = {*settings_of(FiniteMDP), *settings_of(GymnasiumEnv)} - {"source", "recipe"}
    return name.partition(":")[0] in _LIBRARIES and parameter not in own


def make(name: str, /, **parameters: Any) -> Environment:
    """Builds an environment, with any of its parameters changed.

    `name` is a built-in one, `gymnasium:ID`, `envpool:ID`, `gymnax:ID`, `module:factory`, or the
    path of a reward matrix (`.csv`), of an MDP's arrays (`.npz`) or of a map (`.txt`).
    """
    name = full_name(str(name))
    options = {key: parameters.pop(key) for key in list(parameters) if is_passed_on(name, key)}
    return cleaned(_make(name, options), **parameters)


def _make(name: str, options: dict[str, Any]) -> Environment:
    if name in _BUILT_IN:
        return _BUILT_IN[name]()
    prefix, colon, rest = name.partition(":")
    if colon and prefix in _LIBRARIES:
        return _LIBRARIES[prefix](rest, **options)
    path = user_path(name)
    if _is_file(name):
        try:
            return _FILES[path.suffix.lower()](path)
        except InputError as error:
            raise InputError(f"{name}: {str(error).removeprefix(f'{path} ')}") from None
    if colon:
        return from_factory(name)
    if path.suffix:
        raise InputError(f"an environment's file must end in {' or '.join(_FILES)}, not {name!r}")
    raise unknown("environment", name, _BUILT_IN)
