"""The settings of a sweep that belong to neither the agent nor the environment."""

import copy
import dataclasses

from rljax.errors import InputError
from rljax.evaluation import Manner
from rljax.settings import NON_NEGATIVE, POSITIVE, UNIT, setting


@dataclasses.dataclass(frozen=True)
class Budget:
    """How long each run lasts, and how it is measured. Resuming may only lengthen it."""

    total_steps: int = setting(
        100_000, "Environment steps for each run, rounded up to a whole rollout.", POSITIVE
    )
    eval_episodes: int = setting(32, "Episodes in each evaluation.", POSITIVE)
    num_evals: int = setting(10, "Evaluations in a run; the last is of the final policy.", POSITIVE)
    num_logs: int = setting(100, "Rows of metrics for each run, at most one a rollout.", POSITIVE)
    eval_stochastic: bool = setting(False, "Evaluations draw actions from a stochastic policy.")
    eval_epsilon: float = setting(0.0, "The chance of a random action in evaluations.", UNIT)
    keep_best: bool = setting(False, "Also keeps the parameters that were evaluated highest.")
    keep_every: int | None = setting(
        None, "Also keeps the parameters every so many steps.", POSITIVE
    )

    @property
    def manner(self) -> Manner:
        """How evaluations act."""
        return Manner(self.eval_stochastic, self.eval_epsilon)

    def with_room_to_evaluate(self, rollout_size: int) -> Budget:
        """This budget with a row of metrics for each evaluation, or an error if there is no room.

        Of `num_evals` and `num_logs`, one that is left at its default gives way.
        """
        if self.num_evals == Budget.num_evals:
            return self
        if self.num_evals > (rollouts := max(1, self.total_steps // rollout_size)):
            raise InputError(
                f"num_evals ({self.num_evals:,}) is more than the run's {rollouts:,} rollouts, "
                "within which the policy does not change"
            )
        if self.num_evals > self.num_logs != Budget.num_logs:
            raise InputError(
                f"num_evals ({self.num_evals:,}) is more than num_logs ({self.num_logs:,}), "
                "and each evaluation needs a row"
            )
        return copy.replace(self, num_logs=max(self.num_logs, self.num_evals))


@dataclasses.dataclass(frozen=True)
class Resources:
    """How the machine is used."""

    checkpoint_seconds: float = setting(
        10.0,
        "Seconds between checkpoints, or more if saving would take over 5%. 0 saves always.",
        NON_NEGATIVE,
    )
    max_memory_gb: float | None = setting(
        None, "Memory for the runs in one wave; by default a third of the device's.", POSITIVE
    )
    vmap_width: int | None = setting(
        None, "Runs that are vmapped together; by default 1 on a CPU, and all on a GPU.", POSITIVE
    )
    keep_state: bool | None = setting(
        None,
        "Saves a finished run's replay and optimizer, so that it can go on; by default if few.",
    )
