"""What a sweep gives back."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from rljax import keys
from rljax.errors import InputError, unknown
from rljax.evaluation import act
from rljax.running.describe import label
from rljax.running.sweep.history import Columns
from rljax.running.sweep.hosts import with_statistics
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
    # Other parameters that were asked for: by their step, and as "best".
    kept: dict[int | str, PyTree] = dataclasses.field(default_factory=dict, repr=False)
    # What a simulator's normalising wrappers held at those times.
    kept_statistics: dict[int | str, str] = dataclasses.field(default_factory=dict, repr=False)

    @functools.cached_property
    def policy(self) -> Callable[..., Any]:
        """A pure function from `key, obs, memory` to `action, memory`, without exploration.

        `memory` is None when an episode starts. AlphaZero also needs `env_state`.
        """
        params = jax.device_put(self.require_params())
        return jax.tree_util.Partial(act, self.agent, self.env, params)

    def predict(
        self, obs: Any, memory: PyTree = None, info: Mapping[str, Any] | None = None
    ) -> tuple[Any, PyTree]:
        """The action and the next memory at one observation, in the environment's own spaces.

        It takes and gives NumPy values, as a loop of your own has them. `memory` is None when an
        episode starts. `info` is needed if it holds an action mask.
        """
        decide, calls = self._predicting
        action, memory = decide(next(calls), self.env.import_observation(obs, info), memory)
        return self.env.export_action(action), memory

    def at(self, which: int | str) -> RunResult:
        """This run with the parameters that it kept at a step, or as `"best"`. It has no score.

        The evaluation that chose the best was lucky as well as good, so evaluate them anew.
        """
        if which not in self.kept:
            known = ", ".join(map(str, self.kept)) or "none; train with keep_best or keep_every"
            raise InputError(f"no parameters were kept for {which!r}, but for: {known}")
        env = with_statistics(self.env, self.kept_statistics.get(which))
        return dataclasses.replace(self, params=self.kept[which], env=env, eval_return=None)

    @functools.cached_property
    def _predicting(self) -> tuple[Callable[..., Any], Iterator[int]]:
        def decide(policy: Any, call: int, obs: PyTree, memory: PyTree) -> Any:
            return policy(keys.make(jax.random.key(self.seed), keys.Stream.ACT, call), obs, memory)

        policy = jax.device_put(jax.tree.map(jnp.asarray, self.policy))
        return functools.partial(jax.jit(decide), policy), itertools.count()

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
    # What config.json holds, by which `compare` tells results apart.
    describe: Callable[[], dict[str, Any]] = dataclasses.field(default=dict, repr=False)

    @property
    def eval_returns(self) -> np.ndarray:
        """Each run's `eval_return`, or NaN where it did not finish."""
        return np.array([run.eval_return for run in self.runs], float)

    def plot(self) -> Any:
        """The learning curves, as a Matplotlib figure that a notebook shows."""
        from rljax.reporting import notebooks

        return notebooks.plot(self)

    def _repr_html_(self) -> str:
        from rljax.reporting import notebooks

        return notebooks.result_html(self)

    def by_variant(self) -> list[list[RunResult]]:
        """The runs, in one list for each combination of swept values."""
        seeds = len({run.seed for run in self.runs})
        return [self.runs[first : first + seeds] for first in range(0, len(self.runs), seeds)]

    def curve(self, column: str, runs: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """The steps at which `runs` logged `column`, and each run's latest value: `[run, step]`.

        A value is NaN before the run's first, and after the run's end.
        """
        if column not in self.metrics:
            raise unknown("metric", column, self.metrics)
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


@dataclasses.dataclass(frozen=True)
class Report:
    """The news after one chunk of training."""

    steps: int  # Summed over all runs.
    total_steps: int
    num_runs: int
    train_seconds: float
    rows: Columns  # The rows of metrics that this chunk completed; maybe none.
    _fetch: Callable[[], dict[int, PyTree]] = dataclasses.field(default=dict, repr=False)
    _stop: Callable[[], None] = dataclasses.field(default=lambda: None, repr=False)

    @functools.cached_property
    def params(self) -> dict[int, PyTree]:
        """The parameters of the runs that have just trained, by their numbers.

        They are copied when they are first read, which must be within the callback.
        """
        return self._fetch()

    def stop(self) -> None:
        """Makes `train` save and return once the callback has. Its runs count as interrupted."""
        self._stop()

    def records(self) -> Iterator[dict[str, Any]]:
        """Each of the rows as a dict of Python values, without its empty cells."""
        for row in zip(*(column.tolist() for column in self.rows.values()), strict=True):
            yield {name: x for name, x in zip(self.rows, row, strict=True) if x == x}
