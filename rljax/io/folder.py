"""The run folder: config, metrics, checkpoint, summary and learning curve."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import filelock
import numpy as np

from rljax.describe import describe
from rljax.errors import InputError
from rljax.io import config, files, plots
from rljax.io.tables import to_csv
from rljax.sweep import snapshot
from rljax.sweep.history import Table
from rljax.sweep.results import Result
from rljax.sweep.runner import Runner

CHECKPOINT, METRICS, SUMMARY, CURVE = (
    "checkpoint.npz",
    "metrics.csv",
    "summary.json",
    "learning_curve.png",
)
_LOCK = ".lock"
_MAX_SHARE_OF_TIME_SAVING = 0.05


class RunFolder:
    """Keeps one runner's files up to date."""

    def __init__(
        self, path: Path, runner: Runner, env_name: str, checkpoint_seconds: float
    ) -> None:
        self.path, self._runner, self._env_name = path, runner, env_name
        self._checkpoint_seconds = checkpoint_seconds
        self._next_checkpoint: float | None = None

    @contextlib.contextmanager
    def opened(self, resume: bool) -> Iterator[None]:
        """Claims the folder for this process, and starts a run in it or restores one."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, not a folder")
        self._check(resume)  # So that a refused folder is left without even a lock file.
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"another process is training in {self.path}") from None
        with lock:
            self._check(resume)
            self._begin()
            yield

    def log(self, rows: Table) -> None:
        """Appends rows of metrics, and saves a checkpoint if one is due."""
        with (self.path / METRICS).open("ab") as file:
            file.write(to_csv(rows))
        now = time.monotonic()
        self._next_checkpoint = self._next_checkpoint or now + self._checkpoint_seconds
        if now >= self._next_checkpoint and not self._runner.done:
            self._save_checkpoint()
            cost = time.monotonic() - now
            pause = max(self._checkpoint_seconds, cost / _MAX_SHARE_OF_TIME_SAVING)
            self._next_checkpoint = now + pause

    def close(self, result: Result) -> None:
        """Saves the checkpoint, the summary and the picture of a finished or interrupted sweep."""
        self._save_checkpoint()
        fields = "seed", "hyperparameters", "status", "steps", "updates", "eval_return"
        runs = [{name: describe(getattr(run, name)) for name in fields} for run in result.runs]
        files.write_json(self.path / SUMMARY, {"runs": runs, "seconds": result.seconds})
        title = f"{type(self._runner.grid.agent).__name__} on {self._env_name}"
        with files.replacing(self.path / CURVE) as file:
            plots.learning_curves(result, title).savefig(file, format="png")

    def _check(self, resume: bool) -> None:
        if (self.path / config.FILE_NAME).exists():
            if not resume:
                raise InputError(
                    f"{self.path} already holds a run; resume it, or use another folder"
                )
            wanted = config.settings(self._runner.grid, self._runner.budget)
            if changes := config.differences(config.read(self.path), wanted):
                raise InputError(
                    f"cannot resume {self.path} with other settings: {'; '.join(changes)}"
                )
        elif taken := [
            n for n in (CHECKPOINT, METRICS, SUMMARY, CURVE) if (self.path / n).exists()
        ]:
            raise InputError(
                f"{self.path} has a {taken[0]} but no {config.FILE_NAME}; use another folder"
            )

    def _begin(self) -> None:
        runner = self._runner
        if (self.path / CHECKPOINT).exists():
            snapshot.restore(runner, files.read_arrays(self.path / CHECKPOINT))
        elif (self.path / SUMMARY).exists():
            raise InputError(
                f"{self.path} has results but has lost its {CHECKPOINT}; use another folder"
            )
        else:
            content = config.build(runner.grid, runner.budget, self._env_name)
            files.write_json(self.path / config.FILE_NAME, content)
        # Rows that were logged after the checkpoint will come again, so the file starts over.
        with files.replacing(self.path / METRICS) as file:
            file.write(to_csv(runner.history.table(slice(0)), header=True))
            size = runner.layout.wave_size
            for first in range(0, runner.wave.stop, size):
                file.write(to_csv(runner.history.table(slice(first, first + size))))

    def _save_checkpoint(self) -> None:
        with files.replacing(self.path / CHECKPOINT) as file:
            np.savez(file, allow_pickle=False, **snapshot.capture(self._runner))
