import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rljax import linear
from rljax.agents import Sarsa
from rljax.spaces import Box, Discrete
from tests.helpers import refused

SQUARE = Box((0.0, -2.0), (1.0, 2.0), (2,))
POINTS = np.random.default_rng(0).uniform([-0.1, -2.2], [1.1, 2.2], (300, 2)).astype(np.float32)
KINDS = [
    linear.Aggregation(4),
    linear.TileCoding(4, 8),
    linear.RBF(4),
    linear.Fourier(7),
    linear.Polynomial(3),
    linear.Raw(),
]


def dense(features, points=POINTS, space=SQUARE):
    return np.array(jax.jit(jax.vmap(lambda obs: features.dense(space, obs)))(jnp.array(points)))


@pytest.mark.parametrize("features", KINDS, ids=str)
def test_features_keep_their_stated_size_norm_and_unit_weights(features):
    x = dense(features)
    assert x.shape == (len(POINTS), features.size(SQUARE))
    assert (x**2).sum(1).max() <= features.squared_norm(SQUARE) * 1.0001
    np.testing.assert_allclose(x @ features.unit_weights(SQUARE), 1, rtol=1e-5)


@pytest.mark.parametrize("features", KINDS, ids=str)
def test_an_infinite_bound_is_an_edge_and_any_other_infinity_or_nan_gives_nan(features):
    space = Box((-np.inf, 0.0), (np.inf, 1.0), (2,))
    valid = [[np.inf, 0], [-np.inf, 1], [1e4, 0], [-1e4, 1]]
    points = np.float32([*valid, [np.nan, 0], [0, np.nan], [0, np.inf], [0, -np.inf]])
    encode = jax.jit(
        jax.vmap(lambda obs: features.dense(space, obs)),
        compiler_options={"xla_cpu_enable_fast_min_max": True},
    )
    x = np.array(encode(points))
    assert np.isnan(x).any(1).tolist() == [False] * 4 + [True] * 4
    np.testing.assert_array_equal(x[:2], x[2:4])


def test_bases_equal_their_formulas():
    a, b = ((POINTS - [0, -2]) / [1, 4]).clip(0, 1).T[..., None]
    i, j = np.divmod(np.arange(64), 8)
    np.testing.assert_allclose(dense(linear.Fourier(7)), np.cos(np.pi * (i * a + j * b)), atol=2e-5)
    i, j = np.divmod(np.arange(16), 4)
    powers = (2 * a - 1) ** i * (2 * b - 1) ** j
    np.testing.assert_allclose(dense(linear.Polynomial(3)), powers, atol=1e-5)
    bumps = np.exp(-((a - i / 3) ** 2 + (b - j / 3) ** 2) / (2 * (0.5 / 3) ** 2))
    np.testing.assert_allclose(dense(linear.RBF(4)), bumps / bumps.sum(1)[:, None], atol=1e-5)


def test_tiles_are_shared_in_proportion_to_nearness():
    line = Box(0.0, 1.0, (1,))
    x = dense(linear.TileCoding(2, 4), 0.01 + np.arange(6)[:, None] / 8, line)
    assert (x @ x[0]).tolist() == [4, 3, 2, 1, 0, 0]
    assert linear.TileCoding(1000, 8)(SQUARE, POINTS[0]).indices.shape == (8,)


def test_discrete_states_aggregate_along_their_line_or_their_grid():
    groups = dense(linear.Aggregation(10), np.arange(1000), Discrete(1000)).argmax(1)
    np.testing.assert_array_equal(groups, np.arange(1000) // 100)
    quarters = dense(linear.Aggregation(2), np.arange(8), Discrete(8, grid=(2, 4))).argmax(1)
    assert quarters.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    np.testing.assert_array_equal(dense(linear.OneHot(), np.arange(3), Discrete(3)), np.eye(3))


def test_features_that_do_not_fit_are_refused():
    with refused("a table needs discrete states"):
        linear.OneHot().size(SQUARE)
    with refused("the feature matrix has 2 rows, for Discrete(n=3)"):
        linear.Lookup(np.eye(2)).size(Discrete(3))


def test_an_index_that_repeats_counts_each_time():
    class Colliding(linear.Features):
        def size(self, space):
            return 3

        def __call__(self, space, obs):
            return linear.Active(jnp.array([1, 1]), jnp.ones(2))

    assert dense(Colliding())[0].tolist() == [0, 2, 0]


def test_aggregation_has_no_tilings():
    assert Sarsa(features="aggregation").unused_settings()["num_tilings"] == "features=tiles"
