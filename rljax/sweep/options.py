"""The settings of a sweep that belong to neither the agent nor the environment."""

import dataclasses

from rljax.settings import NON_NEGATIVE, POSITIVE, setting


@dataclasses.dataclass(frozen=True)
class Budget:
    """How long each run lasts, and how it is measured. A resumed run must keep these."""

    total_steps: int = setting(
        100_000, "Environment steps for each run, rounded up to a whole rollout.", POSITIVE
    )
    eval_episodes: int = setting(32, "Episodes in each evaluation.", POSITIVE)
    num_evals: int = setting(10, "Evaluations in a run; the last is of the final policy.", POSITIVE)
    num_logs: int = setting(100, "Rows of metrics for each run.", POSITIVE)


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
