"""Environments: frozen pytrees of parameters with pure `reset` and `step`."""

from rljax.envs.acrobot import Acrobot
from rljax.envs.cartpole import CartPole
from rljax.envs.mountain_car import MountainCar, MountainCarContinuous
from rljax.envs.pendulum import Pendulum
from rljax.envs.registry import make, names
from rljax.envs.timed import TimedEnvironment, TimedState

__all__ = [
    "Acrobot",
    "CartPole",
    "MountainCar",
    "MountainCarContinuous",
    "Pendulum",
    "TimedEnvironment",
    "TimedState",
    "make",
    "names",
]
