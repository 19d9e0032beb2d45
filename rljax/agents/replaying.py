"""Learning from replay at a steady pace."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from rljax import schedules
from rljax.replay import Replay
from rljax.settings import CAPACITY, NON_NEGATIVE, POSITIVE, Range, setting
from rljax.types import Agent, Context, Environment, Metrics

_PACE = Range(lambda x: 1e-4 <= x <= 1e3, "in [0.0001, 1000]")
_STEPS = Range(lambda x: 1 <= x <= 100, "from 1 to 100")


class Replaying(Agent):
    """Stores its experience, and makes a set number of updates from it for each step."""

    buffer_size: int = setting(100_000, "Transitions that replay holds.", CAPACITY, static=True)
    batch_size: int = setting(64, "Replayed transitions in each update.", POSITIVE, static=True)
    learning_starts: int = setting(1000, "Steps before the first replay.", NON_NEGATIVE)
    updates_per_step: float = setting(
        0.1, "Updates from replay for each environment step.", _PACE, static=True
    )

    def check_buffer(self, env: Environment) -> None:
        """Refuses a buffer that is too small or too large."""
        Replay.check_room(self.buffer_size, env, self.rollout_size, self.batch_size)

    def run_updates[T](
        self,
        key: Array,
        context: Context,
        learn: Callable[[T, Array, Array], tuple[T, Metrics]],
        learner: T,
        warm_up: int = 0,
    ) -> tuple[T, Metrics]:
        """Calls `learn(learner, key, number)` as often as the last rollout has earned.

        There is nothing to draw until more than `warm_up` steps are stored.
        """
        return schedules.paced_updates(
            learn,
            learner,
            key,
            steps=context.steps,
            stride=self.rollout_size,
            learning_starts=jnp.maximum(self.learning_starts, warm_up),
            updates_per_step=self.updates_per_step,
        )


class MultiStep(Replaying):
    """Replays transitions of several steps."""

    n_step: int = setting(1, "Rewards in a return before it bootstraps.", _STEPS, static=True)
