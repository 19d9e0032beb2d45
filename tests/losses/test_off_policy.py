import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax

from rljax import losses
from tests.losses.calls import arrays

A = jnp.array
# The second of three steps ends an episode, and the third's numbers must not reach it.
DONE, REWARDS = A([False, True, False]), A([1.0, 2, 100])
ENDS = {"truncated": A([0.5, 0.5, 0.5]), "terminated": A([0.5, 0, 0.5])}


@pytest.mark.parametrize(
    ("end", "errors", "q_estimate"),
    [("truncated", [1.5, 2, 90], [4, 6, 100]), ("terminated", [0.5, -2, 90], [2, 2, 100])],
)
def test_vtrace_worked_by_hand(end, errors, q_estimate):
    """The first ratio halves the TD error of 2 and the trace. The second is clipped to 1."""
    v_tm1, v_t, rho = A([1.0, 4, 10]), A([4.0, 8, 0]), A([0.5, jnp.inf, 1])
    output = jax.jit(losses.vtrace_td_error_and_advantage)(
        v_tm1, v_t, REWARDS, ENDS[end], rho, done_t=DONE
    )
    assert output.errors.tolist() == output.pg_advantage.tolist() == errors
    assert output.q_estimate.tolist() == q_estimate


@pytest.mark.parametrize(("end", "expected"), [("truncated", [2.75, 5]), ("terminated", [2, 2])])
def test_retrace_worked_by_hand(end, expected):
    """The first return is 1 + 0.5 (3 + 0.5 (G - 4)), where G is the second."""
    q_t, a_t = A([[2.0, 4], [4, 8], [jnp.nan, 0]]), A([1, 0, 0])
    policies = jnp.full((3, 2), 0.5), jnp.ones(3)
    errors = jax.jit(losses.retrace)(
        jnp.zeros((3, 2)), q_t, a_t, a_t, REWARDS, ENDS[end], *policies, 1.0, done_t=DONE
    )
    np.testing.assert_allclose(errors[:2], expected)


@pytest.mark.parametrize(("end", "expected"), [("truncated", [2.5, 2]), ("terminated", [1.5, -2])])
def test_td_lambda_worked_by_hand(end, expected):
    errors = jax.jit(losses.td_lambda)(
        A([1.0, 4, 10]), REWARDS, ENDS[end], A([4.0, 8, 0]), 0.5, done_t=DONE
    )
    assert errors[:2].tolist() == expected


@pytest.mark.parametrize(
    "name", ["vtrace_td_error_and_advantage", "leaky_vtrace_td_error_and_advantage"]
)
def test_masked_steps_are_skipped_as_in_rlax(name):
    args, mask = arrays("leaky_vtrace", ()), A([True, False, True, True, False])
    ours, theirs = (jax.jit(getattr(m, name))(*args, 0.7, sample_mask=mask) for m in (losses, rlax))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_masked_step_still_ends_its_episode():
    zeros, mask = jnp.zeros(3), A([True, False, True])
    errors = jax.jit(losses.vtrace)(
        zeros, zeros, REWARDS, 0.5, zeros + 1, sample_mask=mask, done_t=DONE
    )
    assert errors.tolist() == [1, 0, 100]


def test_a_sequence_of_one_step_has_no_next_action():
    one, none = jnp.ones(1), jnp.ones(0)
    assert jax.jit(losses.retrace_continuous)(one, none, 4 * one, one, 0.5, none, 1.0) == 2
