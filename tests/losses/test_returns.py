import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax
from hypothesis import given
from hypothesis import strategies as st

from rljax import losses

A = jnp.array


def test_advantages_stop_at_a_truncation():
    advantages = losses.generalized_advantages(
        A([0.0, 0.0]), A([1.0, 100.0]), 0.9, A([10.0, 0.0]), 0.95, done_t=A([True, False])
    )
    np.testing.assert_allclose(advantages, [10, 100])


@pytest.mark.parametrize(("second_ends", "expected"), [(False, [2, 3, 4]), (True, [0.5, 0, 4])])
def test_q_lambda_bootstraps_from_the_next_state(second_ends, expected):
    done, q_t = A([False, second_ends, False]), A([[1.0, 0.0], [-1.0, 2.0], [4.0, 3.0]])
    targets = losses.q_lambda_returns(jnp.zeros(3), 1.0 - done, q_t, 0.5, done_t=done)
    np.testing.assert_allclose(targets, expected)


@pytest.mark.parametrize(
    ("discount", "done", "expected"), [(0.5, False, 5), (0.0, True, 2), (0.5, True, 6)]
)
def test_n_step_compounds_gamma_and_stops_at_an_end(discount, done, expected):
    returns = losses.n_step_returns(
        A([1, 2, 4]), A([0.5, discount, 0.5]), jnp.full(3, 16), 3, done_t=A([False, done, False])
    )
    assert returns[0] == expected


def sequences(seed, end_chance):
    rng = np.random.default_rng(seed)
    r, v = rng.normal(size=(2, 7, 2)).astype("f4")
    terminated, truncated = rng.random((2, 7, 2)) < end_chance
    return r, np.where(terminated, 0, 0.9).astype("f4"), v, terminated | truncated


@given(seed=st.integers(0, 1000), n=st.sampled_from([1, 3, 9]), lambda_=st.floats(0, 1))
def test_each_episode_agrees_with_rlax_on_that_episode_alone(seed, n, lambda_):
    r, discount, v, done = sequences(seed, 0.15)
    ours = {
        "lambda": losses.lambda_returns(r, discount, v, lambda_, done_t=done),
        "n_step": losses.n_step_returns(r, discount, v, n, done_t=done),
        "discounted": losses.discounted_returns(r, discount, v, done_t=done),
    }
    for env in range(2):
        cuts = sorted({0, 7, *(np.flatnonzero(done[:, env]) + 1)})
        for first, stop in itertools.pairwise(cuts):
            episode = [A(x[first:stop, env]) for x in (r, discount, v)]
            for name, theirs in oracles(*episode, lambda_, n).items():
                np.testing.assert_allclose(ours[name][first:stop, env], theirs, atol=1e-5)


@jax.jit(static_argnums=4)
def oracles(r, discount, v, lambda_, n):
    return {
        "lambda": rlax.lambda_returns(r, discount, v, lambda_),
        "n_step": rlax.n_step_bootstrapped_returns(r, discount, v, n),
        "discounted": rlax.discounted_returns(r, discount, v),
    }


def test_advantages_agree_with_rlax():
    r, discount, v, done = (A(x[:, 0]) for x in sequences(0, 0))
    values = jnp.append(0.3, v)
    ours = losses.generalized_advantages(values[:-1], r, discount, v, 0.8, done_t=done)
    theirs = rlax.truncated_generalized_advantage_estimation(r, discount, 0.8, values)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


RETURNS = {
    "lambda": lambda r, d, v, **kw: losses.lambda_returns(r, d, v, 0.5, **kw),
    "discounted": losses.discounted_returns,
    "n_step": lambda r, d, v, **kw: losses.n_step_returns(r, d, v, 2, **kw),
    "q_lambda": lambda r, d, v, **kw: losses.q_lambda_returns(r, d, v[..., None], 0.5, **kw),
    "advantages": lambda r, d, v, **kw: losses.generalized_advantages(r, r, d, v, 0.5, **kw),
}


@pytest.mark.parametrize("function", RETURNS.values(), ids=RETURNS)
def test_no_gradient_flows_through_a_return_unless_asked(function):
    r, discount, v, done = sequences(0, 0.1)

    def gradient(**options):
        return jax.grad(lambda v: function(r, discount, v, done_t=done, **options).sum())(v)

    assert not gradient().any()
    assert gradient(stop_target_gradients=False).any()


@pytest.mark.parametrize("function", RETURNS.values(), ids=RETURNS)
def test_shapes_are_checked(function):
    r, discount, v, done = sequences(0, 0.1)
    with pytest.raises(AssertionError, match="has shape"):
        function(r, discount, v[:, :1], done_t=done)


@pytest.mark.parametrize("name", ["lambda_returns", "discounted_returns"])
def test_without_done_gradients_flow_as_in_rlax(name):
    r, discount, v, _ = (A(x[:, 0]) for x in sequences(0, 0))
    ours, theirs = (
        jax.jit(jax.jacobian(getattr(m, name), (0, 2)))(r, discount, v) for m in (losses, rlax)
    )
    assert ours[1].any()
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_a_bootstrap_may_be_a_scalar_or_one_for_each_sequence():
    returns = jax.jit(losses.discounted_returns)
    assert returns(A([1.0, 2]), A([0.5, 0.5]), 8.0).tolist() == [4, 6]
    assert returns(jnp.ones((2, 2)), 0.5, A([2.0, 6])).tolist() == [[2, 3], [2, 4]]
    assert jax.jit(losses.lambda_returns)(A([1.0, 2]), 0.5, 8.0, 0.5).tolist() == [4.5, 6]


def test_action_values_need_their_action_axis():
    with pytest.raises(AssertionError, match="has shape"):
        losses.q_lambda_returns(jnp.ones(3), 0.9, jnp.ones(3), 0.5, done_t=jnp.zeros(3, bool))
