"""Functional reinforcement learning in JAX.

Names load on first use, so `rljax.losses` alone imports neither Flax nor optax.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rljax import (
        agents,
        cli,
        distributions,
        envs,
        linear,
        loop,
        losses,
        mdp,
        networks,
        planning,
        render,
        replay,
        settings,
        spaces,
        stats,
    )
    from rljax.comparison import compare
    from rljax.episodes import train_episodes
    from rljax.errors import InputError
    from rljax.evaluation import evaluate
    from rljax.io.tensorboard import TensorBoard
    from rljax.loading import load
    from rljax.loop import advance, init
    from rljax.process import join_cluster, tune_process
    from rljax.settings import setting
    from rljax.sweep.results import Report, Result, RunResult
    from rljax.training import train
    from rljax.types import Agent, Context, Environment, Step, Transition

__version__ = "0.2.0"

__all__ = [
    "Agent",
    "Context",
    "Environment",
    "InputError",
    "Report",
    "Result",
    "RunResult",
    "Step",
    "TensorBoard",
    "Transition",
    "advance",
    "agents",
    "cli",
    "compare",
    "distributions",
    "envs",
    "evaluate",
    "init",
    "join_cluster",
    "linear",
    "load",
    "loop",
    "losses",
    "mdp",
    "networks",
    "planning",
    "render",
    "replay",
    "setting",
    "settings",
    "spaces",
    "stats",
    "train",
    "train_episodes",
    "tune_process",
]

_HOMES = {
    "InputError": "errors",
    "TensorBoard": "io.tensorboard",
    "compare": "comparison",
    "load": "loading",
    "evaluate": "evaluation",
    "setting": "settings",
    "train": "training",
    "train_episodes": "episodes",
    **dict.fromkeys(["join_cluster", "tune_process"], "process"),
    **dict.fromkeys(["Report", "Result", "RunResult"], "sweep.results"),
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
