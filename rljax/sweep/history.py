"""What every run has logged so far."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rljax.describe import label
from rljax.errors import InputError
from rljax.sweep.grid import Grid
from rljax.sweep.layout import require_memory

Table = dict[str, np.ndarray]  # Tidy columns of one length.

_COUNTS = "step", "episodes", "updates"


class History:
    """Metrics as `[run, logging step]` arrays. A mean of nothing is NaN."""

    def __init__(self, grid: Grid, num_logs: int, agent_metrics: Iterable[str]) -> None:
        names = [*_COUNTS, "episode_return", "episode_length", *agent_metrics, "eval_return"]
        self._identity = identity_columns(grid)
        if len({*self._identity, *names}) < len(self._identity) + len(names):
            raise InputError(f"a metric's name is taken twice among {[*self._identity, *names]}")

        shape = len(grid.runs), num_logs
        require_memory("the table of metrics", 4 * 8 * len(names) * shape[0] * shape[1])
        self.columns = {
            name: np.zeros(shape, np.int64) if name in _COUNTS else np.full(shape, np.nan, "f4")
            for name in names
        }
        self.rows = np.zeros(len(grid.runs), np.int64)  # How many are filled, for each run.
        self.diverged = np.zeros(len(grid.runs), bool)

    def record(self, runs: np.ndarray, steps: np.ndarray, log: Any, rows: slice) -> None:
        """Fills `rows` from `[run, num_logs]` totals. A run ends at its first non-finite row."""
        with np.errstate(all="ignore"):
            new: Table = {
                "step": np.broadcast_to(steps, log.episodes.shape),
                "episodes": log.episodes.cumsum(1),
                "updates": log.updates.cumsum(1),
                "episode_return": log.episode_return / log.episodes,
                "episode_length": log.episode_length / log.episodes,
                **{name: sums / log.updates for name, sums in log.metrics.items()},
            }
            finite = np.isfinite(log.episode_return + sum(log.metrics.values()))[:, : rows.stop]
        alive = ~self.diverged[runs]
        runs, finite = runs[alive], finite[alive]
        for name, values in new.items():
            self.columns[name][runs, rows] = values[alive, rows]
        self.diverged[runs] = ~finite.all(1)
        self.rows[runs] = np.where(self.diverged[runs], finite.argmin(1) + 1, rows.stop)

    def record_scores(
        self, runs: np.ndarray, row: int, scores: np.ndarray, finite: np.ndarray
    ) -> None:
        """Adds an evaluation to a filled row."""
        scored = finite & ~self.diverged[runs]
        self.columns["eval_return"][runs[scored], row] = scores[scored]
        self.diverged[runs] = ~scored

    def last(self, name: str, run: int) -> Any:
        """A run's newest value in one column; zero before its first row."""
        return self.columns[name][run, self.rows[run] - 1].item() if self.rows[run] else 0

    def table(self, runs: slice = slice(None), rows: slice = slice(None)) -> Table:
        """The filled rows, ordered by logging step and then by run."""
        numbers, wanted = (
            self._identity["run"][runs],
            np.arange(self.columns["step"].shape[1])[rows],
        )
        row, run = np.nonzero(wanted[:, None] < self.rows[numbers])
        row, run = wanted[row], numbers[run]
        identity = {name: column[run] for name, column in self._identity.items()}
        return identity | {name: column[run, row] for name, column in self.columns.items()}


def identity_columns(grid: Grid) -> Table:
    """Each run's number, seed and swept values."""
    columns = {"run": np.arange(len(grid.runs)), "seed": np.array([run.seed for run in grid.runs])}
    for name in grid.axes:
        cells = [_cell(variant.hyperparameters[name]) for variant in grid.variants]
        columns[name] = np.repeat(np.array(cells), len(grid.seeds))
    return columns


def _cell(value: Any) -> Any:
    return value if isinstance(value, int | float) else label(value)
