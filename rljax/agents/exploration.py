"""The schedule that every ε-greedy agent explores by."""

from jax import Array

from rljax import schedules
from rljax.settings import UNIT, setting
from rljax.types import Agent, Context


class EpsilonGreedy(Agent):
    """Acts at random with a chance that falls linearly, and then stays."""

    epsilon_start: float = setting(1.0, "The chance of a random action at the start.", UNIT)
    epsilon_end: float = setting(0.1, "The chance of a random action after annealing.", UNIT)
    epsilon_fraction: float = setting(0.1, "The share of the run over which ε anneals.", UNIT)

    def epsilon(self, context: Context) -> Array:
        """The chance of a random action: zero in evaluation."""
        return context.training * schedules.anneal(
            self.epsilon_start, self.epsilon_end, context.progress, self.epsilon_fraction
        )
