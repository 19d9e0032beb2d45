"""Environments: frozen pytrees of parameters with pure `reset` and `step`."""

from rljax.envs import minatar
from rljax.envs.acrobot import Acrobot
from rljax.envs.adapters.gym import from_envpool, from_gymnasium
from rljax.envs.adapters.gymnax import from_gymnax
from rljax.envs.cartpole import CartPole
from rljax.envs.checker import check
from rljax.envs.finite import FiniteEnvironment, FiniteMDP
from rljax.envs.gridworld import Gridworld, OpenGridworld
from rljax.envs.mountain_car import MountainCar, MountainCarContinuous
from rljax.envs.pendulum import Pendulum
from rljax.envs.registry import full_name, make, names
from rljax.envs.taxi import Taxi
from rljax.envs.textbook import Baird, MaximizationBias, RandomWalk
from rljax.envs.timed import TimedEnvironment, TimedState

__all__ = [
    "Acrobot",
    "Baird",
    "CartPole",
    "FiniteEnvironment",
    "FiniteMDP",
    "Gridworld",
    "MaximizationBias",
    "MountainCar",
    "MountainCarContinuous",
    "OpenGridworld",
    "Pendulum",
    "RandomWalk",
    "Taxi",
    "TimedEnvironment",
    "TimedState",
    "check",
    "from_envpool",
    "from_gymnasium",
    "from_gymnax",
    "full_name",
    "make",
    "minatar",
    "names",
]
