import functools

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from rljax import stats

# [task, run]. The expected values below are rliable 1.2's for these scores.
OURS = [
    [0.1, 0.4, 0.3, 0.8, 0.2, 0.5, 0.35],
    [0.9, 0.7, 1.0, 0.6, 0.95, 0.1, 0.8],
    [0.45, 0.5, 0.2, 0.5, 0.7, 0.65, 0.3],
]
THEIRS = [[0.2, 0.1, 0.3, 0, 0.15], [0.5, 0.7, 0.4, 0.9, 0.3], [0.5, 0.1, 0.6, 0.25, 0.4]]
PROFILE = functools.partial(stats.performance_profile, thresholds=[0.25, 0.5, 0.75])


@pytest.mark.parametrize(
    ("statistic", "scores", "value", "low", "high"),
    [
        (stats.iqm, [OURS], 0.51363636, 0.386, 0.632),
        (stats.probability_of_improvement, [OURS, THEIRS], 0.73809524, 0.562, 0.890),
        (PROFILE, [OURS], np.array([17, 9, 5]) / 21, [0.619, 0.286, 0.095], [0.952, 0.619, 0.381]),
    ],
)
def test_statistics_and_intervals_are_rliables(statistic, scores, value, low, high):
    found = stats.estimate(statistic, *scores, resamples=20_000)
    np.testing.assert_allclose(found.value, value, atol=1e-8)
    np.testing.assert_allclose(found[1:], [low, high], atol=0.01)  # Both sides are sampled.


@given(st.integers(1, 9), st.integers(1, 4), st.integers(0, 99))
def test_iqm_is_the_trimmed_mean_when_tasks_have_as_many_runs(runs, tasks, seed):
    scores = np.random.default_rng(seed).normal(size=(tasks, runs))
    assert stats.iqm(scores) == pytest.approx(scipy.stats.trim_mean(scores, 0.25, axis=None))


def test_a_task_with_more_runs_counts_no_more():
    assert stats.iqm([[0] * 2, [1] * 14]) == pytest.approx(0.5)
    assert stats.performance_profile([[0] * 2, [1] * 14], [0.5]) == 0.5


def test_intervals_are_over_runs_and_within_tasks():
    across_seeds = stats.estimate(stats.iqm, [[0, 25, 50, 75, 100]])
    assert across_seeds.low < 20
    assert across_seeds.high > 80
    assert stats.estimate(stats.iqm, [[0, 0], [100, 100]]) == (50, 50, 50)
    np.testing.assert_equal(tuple(stats.estimate(stats.iqm, [[3.0]])), (3, np.nan, np.nan))


def test_a_curve_is_estimated_step_by_step():
    curve = stats.estimate(stats.iqm, [np.array([[1, 1, 1, 1], [0, 2, 4, 100]])])
    assert curve.value.tolist() == [1, 3]
    assert (curve.high - curve.low > 0).tolist() == [False, True]
