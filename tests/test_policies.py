import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rljax.parts import policies

CASES = [
    ([1, 3, 2, 0], 0.0, None, [0, 1, 0, 0]),
    ([1, 3, 2, 0], 0.4, None, [0.1, 0.7, 0.1, 0.1]),
    ([5, 0, 5, 5], 0.0, None, [1 / 3, 0, 1 / 3, 1 / 3]),
    ([5, 0, 5, 1], 0.2, None, [0.45, 0.05, 0.45, 0.05]),
    ([0, -3, -2, 0], 0.5, [False, True, True, False], [0, 0.25, 0.75, 0]),
    ([1, 3, 2, 0], 1.0, [True, False, True, True], [1 / 3, 0, 1 / 3, 1 / 3]),
]
draw = jax.jit(jax.vmap(policies.epsilon_greedy, (0, None, None, None)))
KEYS = jax.random.split(jax.random.key(0), 40_000)


@pytest.mark.parametrize(("q", "epsilon", "mask", "expected"), CASES)
def test_probabilities_and_draws_match_values_worked_by_hand(q, epsilon, mask, expected):
    q, mask = jnp.float32(q), mask and jnp.array(mask)
    np.testing.assert_allclose(policies.epsilon_greedy_probs(q, epsilon, mask), expected, atol=1e-6)
    shares = np.bincount(draw(KEYS, q, epsilon, mask), minlength=4) / len(KEYS)
    np.testing.assert_allclose(shares, expected, atol=0.01)
    assert not shares[np.array(expected) == 0].any()


def test_a_diverged_agent_still_picks_a_real_action():
    actions = draw(KEYS, jnp.full(4, jnp.nan), 0.1, None)
    assert set(actions.tolist()) <= {0, 1, 2, 3}
