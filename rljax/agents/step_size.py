"""The learning rate's schedule."""

from jax import Array

from rljax.settings import NON_NEGATIVE, UNIT, setting
from rljax.types import Agent, Context


class Annealed(Agent):
    """Has a learning rate that falls linearly."""

    learning_rate: float = setting(1e-3, "The step size at the start.", NON_NEGATIVE)
    learning_rate_decay: float = setting(
        1.0, "The share of the learning rate that is gone by the end, linearly.", UNIT
    )

    def current_rate(self, context: Context) -> Array:
        """The learning rate at this point of the run."""
        return self.learning_rate * (1 - self.learning_rate_decay * context.progress)
