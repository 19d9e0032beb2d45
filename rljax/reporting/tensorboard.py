"""Logging to TensorBoard."""

import os
import re
import time
from typing import Any, Self

from rljax.errors import InputError, import_extra
from rljax.running.sweep.results import Report, variant_label
from rljax.system.files import user_path

MAX_RUNS = 128  # Each holds a thread and several open files.


class TensorBoard:
    """A callback for `rljax.train` that gives each run a folder of events. Use it in `with`."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._library = import_extra("tensorboardX", "tensorboard")
        self._folder = user_path(folder)
        self._writers: dict[int, Any] = {}

    def __call__(self, report: Report) -> None:
        """Logs the rows that a chunk has completed."""
        require_few(report.num_runs)
        names = list(report.rows)
        swept = names[names.index("seed") + 1 : names.index("step")]
        for row in report.records():
            run, step = row.pop("run"), row.pop("step")
            identity = {name: row.pop(name) for name in [*swept, "seed"]}
            if run not in self._writers:
                name = re.sub(r"[^\w.=,+-]+", "_", variant_label(identity).replace(" ", ""))
                # After resuming, this hides the steps that are about to come again.
                self._writers[run] = self._library.SummaryWriter(
                    str(self._folder / f"{run}_{name[:150]}"),
                    purge_step=step,
                    flush_secs=5,
                    # Its own name for the file repeats within a second, and would overwrite.
                    filename_suffix=f".{time.time_ns()}",
                )
            for name, value in row.items():
                self._writers[run].add_scalar(name, value, step)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._writers:
            self._writers.popitem()[1].close()


def require_few(num_runs: int) -> None:
    """Refuses more runs than TensorBoard can be given."""
    if num_runs > MAX_RUNS:
        raise InputError(f"TensorBoard takes at most {MAX_RUNS} runs, not {num_runs:,}")
