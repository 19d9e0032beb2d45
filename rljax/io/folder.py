"""The run folder: config, metrics, checkpoint, summary, values and pictures."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from rljax import files
from rljax.describe import describe, label
from rljax.errors import InputError
from rljax.io import config, plots, value_plots, values
from rljax.io.tables import to_csv
from rljax.sweep import snapshot
from rljax.sweep.history import Table
from rljax.sweep.results import Result
from rljax.sweep.runner import Runner

CHECKPOINT, METRICS, SUMMARY = "checkpoint.npz", "metrics.csv", "summary.json"
Q_TABLES, CURVE, VALUES = "q.npy", "learning_curve.png", "values.png"
_LOCK = ".lock"
_MAX_SHARE_OF_TIME_SAVING = 0.05


def check(path: Path, wanted: config.Config, resume: bool) -> None:
    """Refuses a folder in which a run with the `wanted` settings would overwrite something."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, not a folder")
    if not (path / config.FILE_NAME).exists():
        for name in CHECKPOINT, METRICS, SUMMARY, Q_TABLES, CURVE, VALUES:
            if (path / name).exists():
                raise InputError(
                    f"{path} has a {name} but no {config.FILE_NAME}; use another folder"
                )
    elif not resume:
        raise InputError(f"{path} already holds a run; resume it, or use another folder")
    elif changes := config.differences(config.read(path), wanted):
        raise InputError(f"cannot resume {path} with other settings: {'; '.join(changes)}")


@contextlib.contextmanager
def claimed(path: Path, wanted: config.Config, resume: bool) -> Iterator[None]:
    """Checks and makes the folder, and keeps other processes out of it."""
    check(path, wanted, resume)  # So that a refused folder is left without even a lock file.
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another process is training in {path}") from None
    with lock:
        check(path, wanted, resume)
        yield


def write_results(
    path: Path, result: Result, env_name: str, draw_curves: Callable[[Result, str], Any]
) -> None:
    """Writes the summary, the values if there is a table of them, and the pictures."""
    fields = "seed", "hyperparameters", "status", "steps", "updates", "eval_return"
    runs = [{name: describe(getattr(run, name)) for name in fields} for run in result.runs]
    files.write_json(path / SUMMARY, {"runs": runs, "seconds": result.seconds})
    if (q := values.stacked_q(result)) is not None:
        with files.replacing(path / Q_TABLES) as file:
            np.save(file, q)
    title = f"{type(result.runs[0].agent).__name__} on {env_name}"
    figures = {CURVE: draw_curves(result, title)}
    if shown := values.first_shown(result):
        figures[VALUES] = value_plots.draw_values(shown, title)
    for name, figure in figures.items():
        plots.save(figure, path / name)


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
        with claimed(self.path, config.settings(self._runner.grid, self._runner.budget), resume):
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
        """Saves the checkpoint and the results of a finished or interrupted sweep."""
        self._save_checkpoint()
        write_results(self.path, result, self._env_name, plots.learning_curves)

    def _begin(self) -> None:
        runner = self._runner
        if (self.path / CHECKPOINT).exists():
            arrays = files.read_arrays(self.path / CHECKPOINT)
            if str(arrays.get("run_id")) != self._run_id:
                raise InputError(f"{self.path / CHECKPOINT} is from another run than its config")
            snapshot.restore(runner, arrays)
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

    @functools.cached_property
    def _run_id(self) -> str:
        """A digest of the saved settings, which ties a checkpoint to its folder."""
        saved = config.read(self.path)
        return label([saved[name] for name in config.PARTS])

    def _save_checkpoint(self) -> None:
        with files.replacing(self.path / CHECKPOINT) as file:
            np.savez(
                file, allow_pickle=False, run_id=self._run_id, **snapshot.capture(self._runner)
            )
