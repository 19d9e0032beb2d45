"""Environments by name."""

from collections.abc import Callable
from typing import Any

from rljax.envs import probes
from rljax.envs.acrobot import Acrobot
from rljax.envs.cartpole import CartPole
from rljax.envs.mountain_car import MountainCar, MountainCarContinuous
from rljax.envs.pendulum import Pendulum
from rljax.errors import unknown
from rljax.settings import cleaned
from rljax.types import Environment

_BUILT_IN: dict[str, Callable[[], Environment]] = {
    "CartPole-v1": CartPole,
    "Acrobot-v1": Acrobot,
    "MountainCar-v0": MountainCar,
    "MountainCarContinuous-v0": MountainCarContinuous,
    "Pendulum-v1": Pendulum,
    "Probe/Counter": probes.Counter,
    "Probe/Delay": probes.Delay,
    "Probe/Endless": probes.Endless,
    "Probe/Match": probes.Match,
}


def names() -> list[str]:
    """The names of the built-in environments."""
    return list(_BUILT_IN)


def make(name: str, **parameters: Any) -> Environment:
    """Builds an environment by name, with any of its parameters changed."""
    if name not in _BUILT_IN:
        raise unknown("environment", name, _BUILT_IN)
    return cleaned(_BUILT_IN[name](), **parameters)
