"""Functional reinforcement learning in JAX.

Names load on first use, so `rljax.losses` alone imports neither Flax nor optax.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rljax import agents, cli, distributions, envs, linear, loop, losses, mdp, planning, spaces
    from rljax.episodes import train_episodes
    from rljax.errors import InputError
    from rljax.evaluation import evaluate
    from rljax.loop import advance, init
    from rljax.process import tune_process
    from rljax.settings import setting
    from rljax.sweep.results import Result
    from rljax.training import train
    from rljax.types import Agent, Context, Environment, Step, Transition

__version__ = "0.1.0"

__all__ = [
    "Agent",
    "Context",
    "Environment",
    "InputError",
    "Result",
    "Step",
    "Transition",
    "advance",
    "agents",
    "cli",
    "distributions",
    "envs",
    "evaluate",
    "init",
    "linear",
    "loop",
    "losses",
    "mdp",
    "planning",
    "setting",
    "spaces",
    "train",
    "train_episodes",
    "tune_process",
]

_HOMES = {
    "InputError": "errors",
    "Result": "sweep.results",
    "evaluate": "evaluation",
    "setting": "settings",
    "train": "training",
    "train_episodes": "episodes",
    "tune_process": "process",
    **dict.fromkeys(["advance", "init"], "loop"),
    **dict.fromkeys(["Agent", "Context", "Environment", "Step", "Transition"], "types"),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'rljax' has no attribute {name!r}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"rljax.{_HOMES[name]}"), name)
    return importlib.import_module(f"rljax.{name}")


def __dir__() -> list[str]:
    return __all__
