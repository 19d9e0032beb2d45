import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from rljax.distributions import Categorical, Gaussian, TanhGaussian

KEY = jax.random.key(0, impl="philox4x32")
MEAN, STD = np.float32([0.3, -1.0]), np.float32([0.5, 1.5])


def many(kind, count=20_000):
    return kind(jnp.tile(MEAN, (count, 1)), jnp.log(STD))


def test_categorical_equals_scipys():
    logits = np.float32([0.5, -np.inf, 2, -1])
    policy, probs = Categorical(jnp.tile(logits, (20_000, 1))), special.softmax(logits)
    actions, log_probs, entropy = jax.jit(
        lambda p: (a := p.sample(KEY), p.log_prob(a), p.entropy())
    )(policy)
    np.testing.assert_allclose(np.bincount(actions) / 20_000, probs, atol=0.01)
    np.testing.assert_allclose(log_probs, np.log(probs[actions]), rtol=1e-5)
    np.testing.assert_allclose(entropy, stats.entropy(probs), rtol=1e-5)
    assert (policy.mode() == 2).all()


def test_gaussian_equals_scipys():
    oracle = stats.multivariate_normal(MEAN, STD**2)
    actions, log_probs, entropy = jax.jit(
        lambda p: (a := p.sample(KEY), p.log_prob(a), p.entropy())
    )(many(Gaussian))
    assert stats.kstest(np.ravel((actions - MEAN) / STD), "norm").pvalue > 0.01
    np.testing.assert_allclose(log_probs, oracle.logpdf(actions), rtol=1e-4)
    np.testing.assert_allclose(entropy, oracle.entropy(), rtol=1e-5)


def test_tanh_gaussians_density_is_that_of_its_samples():
    policy = many(TanhGaussian)
    (actions, log_probs), same = jax.jit(lambda p: (p.sample_and_log_prob(KEY), p.sample(KEY)))(
        policy
    )
    np.testing.assert_allclose(actions, same, atol=1e-6)
    inside, actions = np.abs(actions).max(1) < 0.99, np.float64(actions).clip(-0.999, 0.999)
    expected = (stats.norm.logpdf(np.arctanh(actions), MEAN, STD) - np.log1p(-(actions**2))).sum(1)
    for ours in log_probs, jax.jit(TanhGaussian.log_prob)(policy, actions):
        np.testing.assert_allclose(ours[inside], expected[inside], atol=1e-3)


def test_tanh_gaussian_is_exact_where_tanh_rounds_to_one():
    log_prob = TanhGaussian(jnp.zeros(1), jnp.zeros(1)).log_prob_of_pre_tanh
    value, gradient = jax.jit(jax.value_and_grad(log_prob))(jnp.array([10.0]))
    assert value == pytest.approx(-32.305, abs=1e-3)
    assert gradient == pytest.approx(-10 + 2)


@jax.jit
@jax.value_and_grad
def everything(numbers):
    logits, mean, log_std = numbers
    choice, normal, squashed = (
        Categorical(logits),
        Gaussian(mean, log_std),
        TanhGaussian(mean, log_std),
    )
    parts = [
        *(choice.entropy(), choice.log_prob(0), choice.log_prob(choice.sample(KEY))),
        *(normal.entropy(), normal.log_prob(normal.sample(KEY)), normal.log_prob(0 * mean)),
        *(*squashed.sample_and_log_prob(KEY), squashed.log_prob(jnp.sign(mean))),
    ]
    return 100 * sum(part.sum() for part in parts)


def triples(*values):
    return st.lists(st.sampled_from(values), min_size=3, max_size=3).map(np.float32)


@given(
    triples(-np.inf, -3e38, -1e4, 0, 90, 3e38, np.inf),
    triples(-1e6, -20, 0, 1e-30, 1e6),
    triples(-np.inf, -100, -15, 0, 100),
)
def test_values_and_gradients_are_finite_at_the_extremes(logits, mean, log_std):
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(everything((logits, mean, log_std))))


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_rare_actions_keep_their_chances_in_any_precision(dtype):
    logits = jnp.broadcast_to(jnp.array([-20, 0, 0, -jnp.inf, -6], dtype), (200_000, 5))
    counts = np.bincount(Categorical(logits).sample(jax.random.key(0)), minlength=5)
    assert counts[0] == counts[3] == 0
    assert counts[4] == pytest.approx(200_000 / (2 * np.exp(6) + 1), rel=0.2)
