import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax
import scipy.stats

from rljax import losses

VALUES = np.float32([[0, 1e-3, -0.5], [0.9, -7, 0.25]])
PAIRS = {
    **{name: lambda m, name=name: getattr(m, name) for name in losses.__all__ if "_PAIR" in name},
    "twohot": lambda m: m.twohot_pair(-8.0, 8.0, 9),
    "muzero": lambda m: m.muzero_pair(-3.0, 3.0, 7, m.SIGNED_LOGP1_PAIR),
    "unbiased": lambda m: m.unbiased_transform_pair(-3.0, 3.0, 7, m.SIGNED_LOGP1_PAIR),
    "composed": lambda m: m.compose_tx(m.SIGNED_LOGP1_PAIR, m.DISCOUNT_TRANSFORM_PAIR),
}


@pytest.mark.parametrize("make", PAIRS.values(), ids=PAIRS)
def test_a_pair_agrees_with_rlax_and_undoes_itself(make):
    @jax.jit
    def run(x):
        theirs = jax.vmap(make(rlax).apply)(x)
        with jax.numpy_rank_promotion("raise"):
            pair = make(losses)
            return pair.apply(x), theirs, pair.apply_inv(pair.apply(x))

    ours, theirs, restored = run(VALUES)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    np.testing.assert_allclose(restored, VALUES, rtol=1e-5, atol=1e-6)


def test_signed_transforms_keep_their_slope_at_zero():
    functions = *losses.SIGNED_LOGP1_PAIR, *losses.SIGNED_HYPERBOLIC_PAIR
    slopes = jax.jit(lambda x: [jax.grad(f)(x) for f in functions])(0.0)
    np.testing.assert_allclose(slopes, [1, 1, 0.501, 1 / 0.501], rtol=1e-6)


def test_signed_parabolic_needs_no_eps():
    assert losses.signed_parabolic(-2.0, eps=0.0) == -8


def test_two_hot_worked_by_hand():
    probs = jax.jit(lambda x: losses.transform_to_2hot(x, -2, 2, 3))(np.float32([0.5, 0, -9, 9]))
    assert probs.tolist() == [[0, 0.75, 0.25], [0, 1, 0], [1, 0, 0], [0, 0, 1]]
    assert losses.transform_from_2hot(probs[0], -2, 2, 3).tolist() == 0.5


@pytest.mark.parametrize(("sigma", "deviation"), [(None, 0.375), (2.0, 2.0)])
def test_hl_gauss_is_the_histogram_of_a_truncated_gaussian(sigma, deviation):
    scalars = np.float32([0.3, -4.9, 5, 1e6])
    probs = jax.jit(losses.hl_gauss_pair(-5, 5, 20, sigma).apply)(scalars)
    mean = scalars.clip(-5, 5)[:, None]
    gaussian = scipy.stats.truncnorm(
        (-5 - mean) / deviation, (5 - mean) / deviation, mean, deviation
    )
    np.testing.assert_allclose(probs, np.diff(gaussian.cdf(np.linspace(-5, 5, 21))), atol=1e-6)
    assert probs.min() >= 0


def test_hl_gauss_keeps_the_mean_away_from_the_ends():
    pair = losses.hl_gauss_pair(-10, 10, 51)
    with jax.numpy_rank_promotion("raise"):
        restored = jax.jit(lambda x: pair.apply_inv(pair.apply(x)))(VALUES)
    np.testing.assert_allclose(restored, VALUES, atol=1e-4)


def test_the_wrong_number_of_bins_is_refused():
    with pytest.raises(AssertionError, match="has shape"):
        losses.transform_from_2hot(jnp.ones((4, 1)), -1, 1, 3)
