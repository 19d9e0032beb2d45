"""What a sweep gives back."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from rljax.errors import InputError
from rljax.evaluation import act
from rljax.running.describe import label
from rljax.running.sweep.history import Columns
from rljax.types import PyTree


@dataclasses.dataclass(frozen=True)
class RunResult:
    """One seed of one combination of swept values."""

    seed: int
    hyperparameters: dict[str, Any]  # The swept values.
    status: Literal["finished", "interrupted", "diverged"]
    steps: int
    updates: int
    eval_return: float | None  # The final policy's mean return; None unless finished.
    params: PyTree = dataclasses.field(default=None, repr=False)  # None if there are none.
    agent: Any = dataclasses.field(default=None, repr=False)
    env: Any = dataclasses.field(default=None, repr=False)
    cause: str | None = None  # What diverged, if the run did.

    @functools.cached_property
    def policy(self) -> Callable[..., Any]:
        """A pure function from `key, obs, memory` to `action, memory`, without exploration.

        `memory` is None when an episode starts. AlphaZero also needs `env_state`.
        """
        params = jax.device_put(self.require_params())
        return jax.tree_util.Partial(act, self.agent, self.env, params)

    def require_params(self) -> PyTree:
        """The parameters, or an error that says why there are none."""
        if self.params is None:
            cause = "it diverged" if self.status == "diverged" else "none were saved or read"
            cause += f" ({self.cause})" if self.cause else ""
            raise InputError(f"the run of seed {self.seed} has no parameters: {cause}")
        return self.params


@dataclasses.dataclass(frozen=True)
class Result:
    """Every run of a sweep, ordered by swept values and then by seed."""

    runs: list[RunResult]
    metrics: Columns = dataclasses.field(repr=False)  # The columns of metrics.csv.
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
        ends = [run.steps for run in self.runs[runs]]
        return align(run[kept] - first, self.metrics["step"][kept], values[kept], ends)


def align(
    run: np.ndarray, step: np.ndarray, value: np.ndarray, ends: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """From tidy columns to the steps, and each run's latest value up to its end: `[run, step]`."""
    steps, position = np.unique(step, return_inverse=True)
    curves = np.full((len(ends), len(steps)), np.nan)
    curves[run, position] = value
    latest = np.maximum.accumulate(~np.isnan(curves) * np.arange(len(steps)), axis=1)
    return steps, np.where(steps <= np.c_[ends], np.take_along_axis(curves, latest, 1), np.nan)


def variant_label(hyperparameters: dict[str, Any]) -> str:
    """Swept values as `name=value, name=value`."""
    return ", ".join(f"{name}={label(value)}" for name, value in hyperparameters.items())


class Report(NamedTuple):
    """The news after one chunk of training."""

    steps: int  # Summed over all runs.
    total_steps: int
    num_runs: int
    train_seconds: float
    rows: Columns  # The rows of metrics that this chunk completed; maybe none.

    def records(self) -> Iterator[dict[str, Any]]:
        """Each of the rows as a dict of Python values, without its empty cells."""
        for row in zip(*(column.tolist() for column in self.rows.values()), strict=True):
            yield {name: x for name, x in zip(self.rows, row, strict=True) if x == x}
