"""Figures from Sutton and Barto, "Reinforcement Learning: An Introduction", second edition.

Each is a function from the first seed and the number of seeds to a Matplotlib figure.
"""

from rljax.figures.approximation import baird, cost_to_go
from rljax.figures.tabular import cliff, maximization_bias, random_walk

FIGURES = {
    draw.__name__: draw for draw in (random_walk, cliff, maximization_bias, cost_to_go, baird)
}

__all__ = ["FIGURES", "baird", "cliff", "cost_to_go", "maximization_bias", "random_walk"]
