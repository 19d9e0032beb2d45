"""The statistics of a comparison.

A run that diverged has failed, so it scores the bottom of its environment's range. A run that is
unfinished has no final policy yet, so it is counted and drawn but not scored.
"""

import dataclasses
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rljax import envs, stats
from rljax.errors import InputError, unknown
from rljax.reporting.comparison.labels import Label
from rljax.reporting.comparison.runs import Run

_NO_ESTIMATE = stats.Estimate(*np.full(3, np.nan))


@dataclasses.dataclass(frozen=True)
class Cell:
    """One agent's runs on one environment."""

    agent: Label
    env: Label
    runs: list[Run] = dataclasses.field(repr=False)
    returns: np.ndarray  # The final return of each run that is over.
    iqm: stats.Estimate

    def count(self, status: str) -> int:
        """How many of the runs are `finished`, `diverged` or `interrupted`."""
        return sum(run.outcome.status == status for run in self.runs)


class Overall(NamedTuple):
    """One agent on every environment."""

    scores: list[np.ndarray]  # Normalised, for each environment.
    iqm: stats.Estimate
    improvement: stats.Estimate  # The probability of beating the baseline; NaN for that itself.


class Comparison:
    """What `rljax.compare` found.

    Attributes:
        cells: By the agent's name and the environment's.
        overall: By the agent's name, for each that has scores on every environment.
        ranges: By the environment's name, the returns that are normalised to 0 and 1.
        baseline: The name of the agent that the others are set against.
        notes: What was left out of any statistic, and why.
    """

    def __init__(
        self,
        runs: list[Run],
        notes: list[str],
        baseline: str | None,
        ranges: Mapping[str, tuple[float, float]],
    ) -> None:
        grouped: dict[Label, dict[Label, list[Run]]] = {}
        for run in runs:
            grouped.setdefault(run.env, {}).setdefault(run.agent, []).append(run)
        self.agents = list(dict.fromkeys(str(run.agent) for run in runs))
        given = _checked(ranges, {name for env in grouped for name in (env.name, str(env))})
        self.ranges: dict[str, tuple[float, float]] = {}
        self.cells: dict[tuple[str, str], Cell] = {}
        for env, agents in grouped.items():
            low, high = _observed_range([run for group in agents.values() for run in group])
            low, high = self.ranges[str(env)] = given.get(
                str(env), given.get(env.name, (low, high))
            )
            for agent, group in agents.items():
                self.cells[str(agent), str(env)] = _cell(group, low)

        whole = {agent: self._normalised(agent) for agent in self.agents}
        scores = {agent: tasks for agent, tasks in whole.items() if all(map(len, tasks))}
        if baseline is not None and baseline not in self.agents:
            raise unknown("baseline", baseline, self.agents)
        if baseline is not None and baseline not in scores:
            raise InputError(f"the baseline, {baseline}, needs scores on every environment")
        plain = {str(run.agent) for run in runs if str(run.agent) == run.agent.name}
        self.baseline = baseline or max(scores, key=plain.__contains__, default="")
        self.overall = {
            agent: Overall(
                tasks,
                stats.estimate(stats.iqm, tasks),
                _NO_ESTIMATE
                if agent == self.baseline
                else stats.estimate(stats.probability_of_improvement, tasks, scores[self.baseline]),
            )
            for agent, tasks in scores.items()
        }
        self.notes = notes + self._notes(whole)

    def _normalised(self, agent: str) -> list[np.ndarray]:
        tasks = []
        for env, (low, high) in self.ranges.items():
            cell = self.cells.get((agent, env))
            tasks.append((cell.returns - low) / (high - low or 1) if cell else np.zeros(0))
        return tasks

    def _notes(self, scores: dict[str, list[np.ndarray]]) -> list[str]:
        notes = []
        for (agent, env), cell in self.cells.items():
            share = f"of {len(cell.runs)} runs of {agent} on {env}"
            if count := cell.count("diverged"):
                notes.append(f"{count} {share} diverged; each counts as {self.ranges[env][0]:.4g}.")
            if count := cell.count("interrupted"):
                notes.append(f"{count} {share} did not finish; each is drawn, but not scored.")
        for agent, tasks in scores.items():
            if missing := [env for env, x in zip(self.ranges, tasks, strict=True) if not len(x)]:
                notes.append(f"{agent} has no overall score: it has none on {'; '.join(missing)}.")
        return notes


def _checked(
    ranges: Mapping[str, tuple[float, float]], known: set[str]
) -> dict[str, tuple[float, float]]:
    named = {envs.full_name(name): bounds for name, bounds in ranges.items()}
    for name, bounds in named.items():
        if name not in known:
            raise unknown("environment", name, sorted(known))
        if np.shape(bounds) != (2,) or not -math.inf < bounds[0] < bounds[1] < math.inf:
            raise InputError(f"the range of {name} must be a low and a higher return, not {bounds}")
    return named


def _observed_range(runs: list[Run]) -> tuple[float, float]:
    """From the mean first training return, or the worst final one if lower, to the best."""
    firsts = [run.curves["episode_return"][1][0] for run in runs if "episode_return" in run.curves]
    finals = [run.outcome.eval_return for run in runs if run.outcome.eval_return is not None]
    low = min([float(np.mean(firsts)), *finals] if firsts else finals, default=math.nan)
    high = max(finals, default=low)
    # If nothing sets the runs apart, a diverged one must still be below them.
    return (low, high) if low < high or not finals else (high - max(1, abs(high)), high)


def _cell(runs: list[Run], floor: float) -> Cell:
    over = [run.outcome.eval_return for run in runs if run.outcome.status != "interrupted"]
    returns = np.array([floor if score is None else score for score in over])
    returns = returns[np.isfinite(returns)]
    iqm = stats.estimate(stats.iqm, [returns]) if len(returns) else _NO_ESTIMATE
    return Cell(runs[0].agent, runs[0].env, runs, returns, iqm)
