"""Float32 sums and averages inside the linear agents, once their terms are many."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax
from rljax import agents, linear, mdp
from rljax.linear.least_squares import Equations
from rljax.linear.window import Window
from rljax.spaces import Discrete

PAYS_TWO = rljax.envs.FiniteMDP(1, source=mdp.from_outcomes(0, 0, 0, 1, 2.0, True))
STEPS = 20_000


@jax.jit(static_argnums=3)
def advance(agent, env, state, iterations):
    return rljax.advance(agent, env, state, iterations)[0].agent


@pytest.mark.parametrize("kind", [agents.MonteCarloPrediction, agents.MonteCarloControl])
def test_an_average_of_a_hundred_million_returns_still_moves(kind):
    agent, old = kind(sample_average=True, initial_value=1.0), 10**8
    state = rljax.init(agent, PAYS_TWO, 0, STEPS)
    visits = state.agent.visits._replace(number=state.agent.visits.number + old)
    state = state._replace(agent=state.agent._replace(visits=visits))
    average = advance(agent, PAYS_TWO, state, STEPS).params
    np.testing.assert_allclose(average, (old + 2 * STEPS) / (old + STEPS), rtol=1e-6)


@pytest.mark.parametrize("features", ["one_hot", "tiles", linear.Lookup([[1.0]])], ids=str)
def test_monte_carlo_loses_no_step_of_a_tiny_falling_rate(features):
    agent = agents.MonteCarloPrediction(features=features, learning_rate=1e-8, initial_value=1.0)
    params = advance(agent, PAYS_TWO, rljax.init(agent, PAYS_TWO, 0, STEPS), STEPS).params
    expected = 2 - np.prod(1 - 1e-8 * (1 - np.arange(1, STEPS + 1) / STEPS))
    np.testing.assert_allclose(agent.q_table(PAYS_TWO, params), expected, rtol=1e-6)


@pytest.mark.parametrize("gamma", [1, 1 - 2**-17, 0.25])
def test_the_returns_of_a_million_steps_equal_the_geometric_series(gamma):
    size = 10**6
    ones = jnp.ones(size, jnp.float32)
    window = Window.empty(Discrete(1), size)._replace(reward=0.1 * ones, ratio=ones, size=size)
    returns = window.settle(True, jnp.float32(0), gamma, lambda *_: None, None)[0].returns
    expected = 0.1 * np.cumsum(float(gamma) ** np.arange(size))[::-1]
    np.testing.assert_allclose(returns, expected, rtol=1e-6)


def test_lstd_adds_small_rollouts_to_large_sums():
    agent, old = agents.LSTD(num_envs=1, rollout_length=1), 1e8
    state = rljax.init(agent, PAYS_TWO, 0, STEPS)
    sums = jax.tree.map(lambda x: x + old, state.agent.sums)
    state = state._replace(agent=state.agent._replace(sums=sums))
    value = advance(agent, PAYS_TWO, state, STEPS).params
    np.testing.assert_allclose(value, (old + 2 * STEPS) / (old + STEPS), rtol=1e-6)


def test_large_sums_of_features_that_repeat_can_still_be_solved():
    sums = Equations(jnp.full((2, 2), 1e8, jnp.float32), jnp.full(2, 3e8, jnp.float32))
    np.testing.assert_allclose(sums.solve(0.01).sum(), 3, rtol=1e-6)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_batch_of_a_million_transitions_is_summed_closely(is_sparse):
    ones = jnp.ones(10**6 + 1, jnp.float32)
    x = linear.Active(jnp.zeros((len(ones), 1), jnp.int32) if is_sparse else None, ones[:, None])
    sums = jax.jit(Equations.of_batch, static_argnums=0)(1, x, 0.1 * ones, 0.99 * ones, x, ones)
    np.testing.assert_allclose([sums.a[0, 0], sums.b[0]], [1e4, 1e5], rtol=1e-3)


def test_an_average_of_episodes_that_are_mostly_cut_short_forgets_its_first_guess():
    # Each step pays 1, and one in 100 ends the episode, so the value is 100.
    table = mdp.from_outcomes(0, 0, 0, [0.99, 0.01], 1.0, [False, True])
    agent, env = (
        agents.MonteCarloPrediction(gamma=1, sample_average=True),
        rljax.envs.FiniteMDP(5, source=table),
    )
    value = advance(agent, env, rljax.init(agent, env, 0, 10**6), 10**6).params
    np.testing.assert_allclose(value, 100, rtol=0.04)
