import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rljax.replay import Replay

KEY = jax.random.key(0)


def counting_replay(capacity, lengths, num_envs=2):
    """Item (t, env) holds t + 1000 × env, with t counting from 1."""
    replay, time = Replay.empty(jnp.int32(0), capacity, num_envs), 1
    for length in lengths:
        replay = replay.add(np.arange(time, time + length)[:, None] + 1000 * np.arange(num_envs))
        time += length
    return replay


def sample(replay, size):
    return replay.read(replay.draw(KEY, size))


def test_a_ring_that_wraps_counts_as_full():
    replay = counting_replay(12, [5, 5, 5], num_envs=1)
    assert replay.rows == 12
    assert set(sample(replay, 2000).tolist()) == set(range(4, 16))


@given(st.lists(st.sampled_from([1, 3, 7]), min_size=3, max_size=8))
def test_samples_and_windows_cover_exactly_the_newest_steps(lengths):
    replay, total = counting_replay(7, lengths), sum(lengths)
    kept = range(max(1, total - 6), total + 1)
    assert set(sample(replay, 500).tolist()) == {t + e for t in kept for e in (0, 1000)}
    middles = replay.draw(KEY, 500, before=1, after=1)
    windows = np.asarray(replay.read(replay.shift(middles, np.array([[-1], [0], [1]]))))
    assert (np.diff(windows, axis=0) == 1).all()
    assert set(windows[0]) == {t + e for t in kept[:-2] for e in (0, 1000)}


def test_sampling_is_uniform():
    _, counts = np.unique(sample(counting_replay(5, [3, 3]), 100_000), return_counts=True)
    np.testing.assert_allclose(counts, 10_000, rtol=0.04)


def test_a_rollout_longer_than_the_ring_is_refused():
    with pytest.raises(ValueError, match="does not fit"):
        counting_replay(4, [5])
