"""What every run has logged so far."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from rljax.errors import InputError
from rljax.running import cluster
from rljax.running.describe import label
from rljax.running.sweep.grid import Grid
from rljax.system import ram

type Columns = dict[str, np.ndarray]  # Tidy columns of one length.

COUNTS = "step", "episodes", "updates"

CAUSES = (
    None,
    "the agent's parameters became NaN or infinite",
    "a training episode's return was NaN or infinite",
    "an evaluation episode's return was NaN or infinite",
    "the agent's action was NaN, infinite or forbidden",
)
_WEIGHTS, _TRAINING_RETURN, _EVALUATION_RETURN, _ACTION = 1, 2, 3, 4
_MOST_INFO_COLUMNS = 200


class History:
    """Metrics as `[run, logging step]` arrays. A mean of nothing is NaN."""

    def __init__(self, grid: Grid, num_logs: int, agent_metrics: Iterable[str]) -> None:
        names = [*COUNTS, "episode_return", "episode_length", *agent_metrics, "eval_return"]
        self._identity = identity_columns([v.hyperparameters for v in grid.variants], grid.seeds)
        if len({*self._identity, *names}) < len(self._identity) + len(names):
            raise InputError(f"a metric's name is taken twice among {[*self._identity, *names]}")

        shape = len(grid.runs), num_logs
        ram.require("the table of metrics", 4 * 8 * len(names) * shape[0] * shape[1])
        self.columns = {
            name: np.zeros(shape, np.int64) if name in COUNTS else np.full(shape, np.nan, "f4")
            for name in names
        }
        self._names = names  # Those from `info` follow them.
        self.rows = np.zeros(len(grid.runs), np.int64)  # How many are filled, for each run.
        self.diverged = np.zeros(len(grid.runs), bool)
        self.causes = np.zeros(len(grid.runs), np.int8)  # Of a diverged run: its place in `CAUSES`.

    def record(
        self, runs: np.ndarray, steps: np.ndarray, log: Any, diverged_row: np.ndarray, rows: slice
    ) -> None:
        """Fills `rows` from `[run, num_logs]` totals. A run ends at the row where it diverged."""
        with np.errstate(all="ignore"):
            new: Columns = {
                "step": np.broadcast_to(steps, log.episodes.shape),
                "episodes": log.episodes.cumsum(1),
                "updates": log.updates.cumsum(1),
                "episode_return": log.episode_return / log.episodes,
                "episode_length": log.episode_length / log.episodes,
                **{name: sums / log.updates for name, sums in log.metrics.items()},
            }
        causes = np.select(
            [~np.isfinite(log.episode_return), np.arange(len(steps)) >= diverged_row[:, None]],
            [_TRAINING_RETURN, _WEIGHTS],
        )
        alive = ~self.diverged[runs]
        runs, causes = runs[alive], causes[alive, : rows.stop]
        for name, values in new.items():
            self.columns[name][runs, rows] = values[alive, rows]
        first = (causes > 0).argmax(1)
        self._end(runs, causes[np.arange(len(runs)), first])
        self.rows[runs] = np.where(self.diverged[runs], first + 1, rows.stop)

    def record_scores(
        self, runs: np.ndarray, row: int, scores: np.ndarray, is_sound: np.ndarray
    ) -> None:
        """Adds an evaluation to a filled row. `is_sound` marks the runs with finite weights."""
        causes = np.select([~is_sound, ~np.isfinite(scores)], [_WEIGHTS, _EVALUATION_RETURN])
        alive = ~self.diverged[runs]
        self._end(runs[alive], causes[alive])
        scored = ~self.diverged[runs]
        self.columns["eval_return"][runs[scored], row] = scores[scored]

    def record_info(self, run: int, row: int, numbers: Mapping[str, float]) -> None:
        """Adds numbers from an environment's `info` to a row."""
        for name, value in numbers.items():
            name = f"info_{name}" if name in (*self._identity, *self._names) else name
            if name in self.columns or len(self.columns) < len(self._names) + _MOST_INFO_COLUMNS:
                self.column(name)[run, row] = value

    def column(self, name: str) -> np.ndarray:
        """A column, which is added if it is new. The order does not depend on when it was."""
        if name not in self.columns:
            self.columns[name] = np.full_like(self.columns["eval_return"], np.nan)
            order = [*self._names, *sorted(self.columns.keys() - self._names)]
            self.columns = {each: self.columns[each] for each in order}
        return self.columns[name]

    def blame_actions(self, runs: np.ndarray) -> None:
        """Says of some diverged runs that a simulator could not take their actions."""
        self.causes[runs[self.diverged[runs]]] = _ACTION

    def _end(self, runs: np.ndarray, causes: np.ndarray) -> None:
        self.causes[runs], self.diverged[runs] = causes, causes > 0

    def share(self, runs: np.ndarray, rows: slice) -> None:
        """Gives the other processes the news of these runs, and takes theirs."""
        columns = {name: column[runs, rows] for name, column in self.columns.items()}
        news = [runs, columns, self.rows[runs], self.diverged[runs], self.causes[runs]]
        for runs, columns, *ends in cluster.exchange(news):
            self.rows[runs], self.diverged[runs], self.causes[runs] = ends
            for name, values in columns.items():
                self.column(name)[runs, rows] = values

    def last(self, name: str, run: int) -> Any:
        """A run's newest value in one column; zero before its first row."""
        return self.columns[name][run, self.rows[run] - 1].item() if self.rows[run] else 0

    def table(self, runs: slice = slice(None), rows: slice = slice(None)) -> Columns:
        """The filled rows, ordered by logging step and then by run."""
        numbers, wanted = (
            self._identity["run"][runs],
            np.arange(self.columns["step"].shape[1])[rows],
        )
        row, run = np.nonzero(wanted[:, None] < self.rows[numbers])
        row, run = wanted[row], numbers[run]
        identity = {name: column[run] for name, column in self._identity.items()}
        return identity | {name: column[run, row] for name, column in self.columns.items()}


def identity_columns(points: Sequence[Mapping[str, Any]], seeds: Sequence[int]) -> Columns:
    """Each run's number, seed and swept values, given those of each variant."""
    columns = {"run": np.arange(len(points) * len(seeds)), "seed": np.tile(seeds, len(points))}
    for name in points[0]:
        columns[name] = np.repeat(np.array([_cell(point[name]) for point in points]), len(seeds))
    return columns


def _cell(value: Any) -> Any:
    return value if isinstance(value, int | float) else label(value)
