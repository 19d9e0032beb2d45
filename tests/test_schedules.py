import math
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rljax.parts import schedules


def test_a_period_that_the_stride_does_not_divide_misses_no_event():
    assert schedules.crossed(501, jnp.arange(10, 5011, 10), 10).sum() == 10
    assert schedules.crossed(3, jnp.arange(10, 101, 10), 10).all()


def test_annealing():
    progress = jnp.array([0, 0.25, 0.5, 1])
    np.testing.assert_allclose(schedules.anneal(1, 0.2, progress, 0.5), [1, 0.6, 0.2, 0.2])
    np.testing.assert_allclose(schedules.anneal(1, 0.2, progress, 0.0), 0.2)


def paced(steps, stride, rate):
    def update(count, key, number):
        return count + 1, {"numbers": number}

    key, clock = jax.random.key(0), {"steps": steps, "stride": stride, "learning_starts": 600}
    return schedules.paced_updates(update, 0, key, updates_per_step=rate, **clock)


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

    clock = {"steps": jnp.int32(2), "stride": 1, "learning_starts": 0, "updates_per_step": 3.5}
    draws, _ = schedules.paced_updates(update, jnp.zeros(4), jax.random.key(0), **clock)
    assert len(set(draws.tolist()) - {0}) == 4
