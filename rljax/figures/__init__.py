"""Figures, most from Sutton and Barto, "Reinforcement Learning: An Introduction", second edition.

Each is a function from the first seed and the number of seeds to a Matplotlib figure.
"""

from collections.abc import Callable
from typing import Any

from rljax.figures.approximation import baird, cost_to_go
from rljax.figures.deep import dqn_ablations
from rljax.figures.planning import blocking_maze, maze, sample_efficiency
from rljax.figures.tabular import cliff, maximization_bias, random_walk

TEXTBOOK: dict[str, Callable[..., Any]] = {
    draw.__name__: draw
    for draw in (random_walk, cliff, maximization_bias, maze, blocking_maze, cost_to_go, baird)
}
FIGURES: dict[str, Callable[..., Any]] = TEXTBOOK | {
    draw.__name__: draw for draw in (dqn_ablations, sample_efficiency)
}

__all__ = [
    "FIGURES",
    "TEXTBOOK",
    "baird",
    "blocking_maze",
    "cliff",
    "cost_to_go",
    "dqn_ablations",
    "maximization_bias",
    "maze",
    "random_walk",
    "sample_efficiency",
]
