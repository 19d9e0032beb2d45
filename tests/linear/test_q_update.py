import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rljax.linear import q_update

Q = np.array([[1.0, 2.0], [-4.0, -8.0]], np.float32)


def test_one_transition_matches_the_value_worked_by_hand():
    assert q_update(Q, 1, 0, 3.0, 0.5, 0, 0.25).tolist() == [[1, 2], [-2, -8]]
    assert q_update(Q, 1, 0, 3.0, 0.0, 0, 1.0).tolist() == [[1, 2], [3, -8]]


def test_a_forbidden_action_does_not_win_the_max():
    allowed = np.array([[True, True], [False, True]])
    assert q_update(Q, 0, 0, 0.0, 0.5, 1, 1.0, allowed)[0, 0] == -4


def test_a_repeated_pair_moves_once_towards_its_mean_target():
    batch = [0, 1, 0, 0], [1, 1, 1, 1], [10.0, 0.0, 20.0, 60.0], 0.0, [0, 0, 0, 0]
    assert q_update(Q, *batch, 0.5).tolist() == [[1, 16], [-4, -4]]


@given(st.integers(0, 2**32 - 1))
def test_any_batch_equals_a_plain_loop_over_its_pairs(seed):
    rng = np.random.default_rng(seed)
    q, (s, a, after), r = (
        rng.normal(size=(3, 3)),
        rng.integers(3, size=(3, 12)),
        rng.normal(size=12),
    )
    targets, expected = r + 0.9 * q[after].max(1), q.copy()
    for pair in {*zip(s, a, strict=True)}:
        expected[pair] += 0.3 * (targets[(s == pair[0]) & (a == pair[1])].mean() - q[pair])
    np.testing.assert_allclose(jax.jit(q_update)(q, s, a, r, 0.9, after, 0.3), expected, atol=1e-5)
