"""Statistics that suit few runs.

Agarwal et al. (2021), "Deep reinforcement learning at the edge of the statistical precipice".
Scores come as one array for each task, with that task's runs along the last axis. Tasks count
equally, however many runs each has.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

type Tasks = Sequence[ArrayLike]

_MOST_NUMBERS_AT_ONCE = 10**6


class Estimate(NamedTuple):
    """A statistic, and its confidence interval."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def iqm(scores: Tasks) -> np.ndarray:
    """The interquartile mean: that of the middle half of all runs."""
    tasks = [np.asarray(task, float) for task in scores]
    pooled = np.concatenate(tasks, -1)
    count, order = pooled.shape[-1], pooled.argsort(-1)
    sizes = np.array([task.shape[-1] for task in tasks])
    weights = np.repeat(count / len(tasks) / sizes, sizes)[order]
    cut, ends = count // 4, weights.cumsum(-1)
    kept = ends.clip(cut, count - cut) - (ends - weights).clip(cut, count - cut)
    return np.average(np.take_along_axis(pooled, order, -1), -1, kept)


def performance_profile(scores: Tasks, thresholds: ArrayLike) -> np.ndarray:
    """The share of runs that score above each threshold: `[threshold, ...]`."""
    return np.mean([np.less.outer(thresholds, task).mean(-1) for task in scores], 0)


def probability_of_improvement(scores: Tasks, baseline: Tasks) -> np.ndarray:
    """The chance that a run beats one of the baseline's on a random task. A tie counts half."""

    def on_task(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        wins = stats.mannwhitneyu(ours, theirs, axis=-1, method="asymptotic").statistic
        return wins / ours.shape[-1] / theirs.shape[-1]

    pairs = zip(map(np.asarray, scores), map(np.asarray, baseline), strict=True)
    return np.mean([on_task(*pair) for pair in pairs], 0)


def estimate(
    statistic: Callable[..., np.ndarray],
    *scores: Tasks,
    confidence: float = 0.95,
    resamples: int = 2000,
) -> Estimate:
    """`statistic(*scores)`, with a percentile interval from the stratified bootstrap.

    Each task's runs are resampled apart, with a fixed seed. If a task has one run, its spread is
    unknown, and the interval is NaN.
    """
    value = statistic(*scores)
    samples = [np.asarray(task, float) for tasks in scores for task in tasks]
    if min(sample.shape[-1] for sample in samples) < 2:
        return Estimate(value, value * np.nan, value * np.nan)
    found = stats.bootstrap(
        samples,
        functools.partial(_regrouped, statistic, list(map(len, scores))),
        n_resamples=resamples,
        batch=1 + _MOST_NUMBERS_AT_ONCE // sum(sample.size for sample in samples),
        axis=-1,
        confidence_level=confidence,
        method="percentile",
        rng=np.random.default_rng(0),
    )
    return Estimate(value, *found.confidence_interval)


def _regrouped(
    statistic: Callable[..., np.ndarray], counts: list[int], *samples: np.ndarray, axis: int
) -> np.ndarray:
    remaining = iter(samples)
    return statistic(*([next(remaining) for _ in range(count)] for count in counts))
