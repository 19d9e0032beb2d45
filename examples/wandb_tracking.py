"""Weights & Biases, with one of its runs for each of ours.

It needs `pip install wandb`: python examples/wandb_tracking.py --num_seeds=4
"""

import contextlib
from typing import Any

import wandb

import rljax
from experiments.dqn import PRESETS


def main() -> None:
    """Trains DQN as its own script does, and logs each row of metrics to its seed's run."""
    runs: dict[int, Any] = {}

    def track(report: rljax.Report) -> None:
        names = list(report.rows)
        settings = names[names.index("seed") : names.index("step")]  # With any that are swept.
        for row in report.records():
            number, config = row.pop("run"), {name: row.pop(name) for name in settings}
            if number not in runs:
                run = wandb.init(project="rljax", config=config, reinit="create_new")
                runs[number] = open_runs.enter_context(run)
            runs[number].log(row, step=row.pop("step"))

    with contextlib.ExitStack() as open_runs:
        rljax.cli.main(rljax.agents.DQN, PRESETS, callback=track)


if __name__ == "__main__":
    main()
