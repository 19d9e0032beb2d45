import math
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax
from rljax.agents import DQN
from rljax.parts import replaying, schedules


def test_a_period_that_the_stride_does_not_divide_misses_no_event():
    def is_due(period, steps):
        return schedules.is_due(period, DQN(num_envs=10), rljax.Context(None, steps, 1))

    assert is_due(501, jnp.arange(10, 5011, 10)).sum() == 10
    assert is_due(3, jnp.arange(10, 101, 10)).all()


def test_annealing():
    progress = jnp.array([0, 0.25, 0.5, 1])
    np.testing.assert_allclose(schedules.anneal(1, 0.2, progress, 0.5), [1, 0.6, 0.2, 0.2])
    np.testing.assert_allclose(schedules.anneal(1, 0.2, progress, 0.0), 0.2)


def paced(steps, stride, rate):
    def update(count, key, number):
        return count + 1, {"numbers": number}

    agent = DQN(num_envs=stride, updates_per_step=rate, learning_starts=600)
    return replaying.paced(agent, rljax.Context(None, steps, 1), jax.random.key(0), update, 0)


@pytest.mark.parametrize("stride", [1, 10, 12])
@pytest.mark.parametrize("rate", ["0.1", "0.25", "2", "0.003"])
def test_updates_follow_steps_whatever_the_stride(stride, rate):
    steps = jnp.arange(stride, 3601, stride)
    made, metrics = jax.jit(jax.vmap(lambda s: paced(s, stride, float(rate))))(steps)
    np.testing.assert_array_equal(made, metrics["updates"])
    expected = [math.floor(max(0, s - 600) * Fraction(rate)) for s in steps.tolist()]
    np.testing.assert_array_equal(np.cumsum(made), expected)
    sums = np.rint(np.float64(metrics["numbers"]) * np.asarray(made))
    assert np.cumsum(sums).tolist() == [n * (n - 1) // 2 for n in expected]


def test_the_pace_holds_near_the_end_of_32_bits():
    steps = 2**31 - 1 - jnp.arange(3000)
    assert jax.vmap(lambda s: paced(s, 1, 0.333)[0])(steps).sum() == 999


def test_updates_in_a_row_get_different_keys():
    def update(draws, key, number):
        return jnp.roll(draws, 1).at[0].set(jax.random.uniform(key)), {}

    agent = DQN(num_envs=1, updates_per_step=3.5, learning_starts=0)
    context = rljax.Context(None, jnp.int32(2), 1)
    draws, _ = replaying.paced(agent, context, jax.random.key(0), update, jnp.zeros(4))
    assert len(set(draws.tolist()) - {0}) == 4
