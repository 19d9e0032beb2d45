import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rljax.parts.normalizers import Moments, RewardScale

add = jax.jit(Moments.add)


@given(st.lists(st.sampled_from([(1,), (5, 3)]), min_size=1, max_size=8), st.sampled_from([0, 1e3]))
def test_moments_equal_numpys_over_everything_seen(batches, offset):
    rng, moments, seen = np.random.default_rng(0), Moments.empty((2,)), []
    for shape in batches:
        items = np.float32(offset + rng.normal(size=(*shape, 2)) * [1, 50])
        moments, seen = add(moments, items), [*seen, *np.float64(items).reshape(-1, 2)]
    assert moments.count == len(seen)
    np.testing.assert_allclose(moments.mean, np.mean(seen, 0), rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(moments.variance, np.var(seen, 0), rtol=1e-3)


def test_a_constant_stays_finite_and_an_outlier_is_clipped():
    moments = add(Moments.empty((2,)), jnp.array([[3.0, 0], [3, 4]]))
    np.testing.assert_allclose(
        moments.normalize(jnp.array([[3.0, 4], [4, -99]])), [[0, 1], [10, -10]]
    )


def test_reward_sums_carry_over_rollouts_and_not_over_episodes():
    scale, reward = RewardScale.empty(1), jnp.array([[2.0], [4.0]])
    for done in [False, False], [True, False]:
        scale = jax.jit(RewardScale.add)(scale, reward, jnp.array(done)[:, None], 0.5)
    size = np.sqrt(np.mean(np.square([2, 5, 4.5, 4])))
    np.testing.assert_allclose(scale.normalize(reward), reward / size, rtol=1e-5)


def test_rewards_keep_their_ratios_however_alike_they_are():
    for rewards, expected in ([1000.0, 1001], [0.9995, 1.0005]), ([0.0, 0], [0, 0]):
        reward = jnp.array(rewards)[:, None]
        scale = jax.jit(RewardScale.add)(RewardScale.empty(1), reward, jnp.ones((2, 1), bool), 0.5)
        np.testing.assert_allclose(scale.normalize(reward)[:, 0], expected, atol=1e-5)


def test_moments_go_on_moving_after_a_billion_items():
    old, new, zero = 2.0**30, 200_000, jnp.float32(0)
    start = Moments.empty()._replace(count=zero + old, mean=zero + 100, variance=zero + 4)
    items = jnp.broadcast_to(jnp.array([109.0, 111]), (new // 2, 2))
    moments, _ = jax.lax.scan(lambda moments, x: (moments.add(x), None), start, items)
    share = new / (old + new)
    assert float(moments.count) + float(moments.count_residue) == old + new
    np.testing.assert_allclose(moments.mean, 100 + 10 * share, rtol=1e-7)
    np.testing.assert_allclose(moments.variance, 4 + share * (100 * (1 - share) - 3), rtol=1e-6)
