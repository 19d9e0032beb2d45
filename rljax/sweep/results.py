"""What a sweep gives back."""

import dataclasses
from typing import Any, Literal, NamedTuple

import numpy as np

from rljax.describe import label
from rljax.sweep.history import Table
from rljax.types import Agent, Environment, PyTree


@dataclasses.dataclass(frozen=True)
class RunResult:
    """One seed of one combination of swept values."""

    seed: int
    hyperparameters: dict[str, Any]  # The swept values.
    status: Literal["finished", "interrupted", "diverged"]
    steps: int
    updates: int
    eval_return: float | None  # The final policy's mean return; None unless finished.
    params: PyTree = dataclasses.field(repr=False)  # The final parameters; None unless finished.
    agent: Agent = dataclasses.field(repr=False)
    env: Environment = dataclasses.field(repr=False)


@dataclasses.dataclass(frozen=True)
class Result:
    """Every run of a sweep, ordered by swept values and then by seed."""

    runs: list[RunResult]
    metrics: Table = dataclasses.field(repr=False)  # The columns of metrics.csv.
    seconds: dict[str, float]  # "compile" and "train"

    @property
    def eval_returns(self) -> np.ndarray:
        """Each run's `eval_return`, or NaN where it did not finish."""
        return np.array([run.eval_return for run in self.runs], float)

    def by_variant(self) -> list[list[RunResult]]:
        """The runs, in one list for each combination of swept values."""
        seeds = len({run.seed for run in self.runs})
        return [self.runs[first : first + seeds] for first in range(0, len(self.runs), seeds)]

    def curve(self, column: str, runs: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """The steps at which `runs` logged `column`, and each run's latest value: `[run, step]`.

        A value is NaN before the run's first, and after the run's end.
        """
        first, stop, _ = runs.indices(len(self.runs))
        run, values = self.metrics["run"], self.metrics[column]
        kept = (first <= run) & (run < stop) & ~np.isnan(values)
        steps, position = np.unique(self.metrics["step"][kept], return_inverse=True)
        curves = np.full((stop - first, len(steps)), np.nan)
        curves[run[kept] - first, position] = values[kept]
        latest = np.maximum.accumulate(~np.isnan(curves) * np.arange(len(steps)), axis=1)
        ends = np.array([run.steps for run in self.runs[runs]])[:, None]
        return steps, np.where(steps <= ends, np.take_along_axis(curves, latest, 1), np.nan)


def variant_label(hyperparameters: dict[str, Any]) -> str:
    """Swept values as `name=value, name=value`."""
    return ", ".join(f"{name}={label(value)}" for name, value in hyperparameters.items())


class Report(NamedTuple):
    """The news after one chunk of training."""

    steps: int  # Summed over all runs.
    total_steps: int
    train_seconds: float
    rows: Table  # The rows of metrics that this chunk completed; maybe none.
