import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax

from rljax import losses

RNG = np.random.default_rng(0)
LOGITS, ACTIONS = np.float32(RNG.normal(size=(2, 9, 3))), RNG.integers(3, size=(2, 9))
ADVANTAGES, WEIGHTS = np.float32(RNG.normal(size=(2, 9))), np.float32(2 * RNG.random((2, 9)))


@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        ("policy_gradient_loss", (LOGITS, ACTIONS, ADVANTAGES, WEIGHTS), {}),
        ("entropy_loss", (LOGITS, WEIGHTS), {}),
        ("clipped_surrogate_pg_loss", (WEIGHTS, ADVANTAGES), {"epsilon": 0.2}),
        ("dpg_loss", (WEIGHTS, ADVANTAGES), {}),
        ("dpg_loss", (WEIGHTS, ADVANTAGES), {"dqda_clipping": 0.5, "use_stop_gradient": False}),
    ],
)
def test_values_and_gradients_agree_with_rlax(name, args, options):
    ours, theirs = (functools.partial(getattr(m, name), **options) for m in (losses, rlax))
    floats = [i for i, x in enumerate(args) if x.dtype == np.float32]

    def with_gradients(loss):
        return jax.jit(lambda *x: (loss(*x), jax.grad(lambda *x: loss(*x).sum(), floats)(*x)))(
            *args
        )

    jax.tree.map(
        functools.partial(np.testing.assert_allclose, atol=1e-5),
        with_gradients(ours),
        with_gradients(jax.vmap(theirs)),
    )


def test_the_deterministic_gradient_is_the_analytic_one_on_a_linear_quadratic_problem():
    """X' = ax + bu, r = -(x² + ρu²) and u = -kx. Then V = -px², and the return from x = 1 is -p."""
    a, b, rho, gamma, k = 1.1, 0.5, 0.3, 0.9, 0.8
    closed, cost = a - b * k, 1 + rho * k**2
    remaining = 1 - gamma * closed**2
    p = cost / remaining
    analytic = -(2 * rho * k * remaining - cost * 2 * gamma * closed * b) / remaining**2

    def loss(gain):
        x, time = closed ** np.arange(60), np.arange(60)
        dqda = jax.grad(lambda u: -(x**2 + rho * u**2 + gamma * p * (a * x + b * u) ** 2).sum())
        return (gamma**time * losses.dpg_loss(-gain * x, dqda(-gain * x))).sum()

    assert -jax.jit(jax.grad(loss))(k) == pytest.approx(analytic, rel=1e-5)


def test_a_small_gradient_survives_beside_a_large_action():
    assert jax.grad(losses.dpg_loss)(100.0, 1e-9) == pytest.approx(-1e-9, abs=1e-15)


def test_a_value_gains_nothing_beyond_the_clip():
    def loss(v, old_v, target):
        return losses.clipped_value_loss(v, old_v, target, 1.0).sum()

    arrays = jnp.array([0.5, 2, -2]), jnp.zeros(3), jnp.full(3, 4.0)
    value, gradients = jax.jit(jax.value_and_grad(loss, (0, 1, 2)))(*arrays)
    assert value == (3.5**2 + 3**2 + 6**2) / 2
    assert np.array(gradients).tolist() == [[-3.5, 0, -6], [0, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("given", "expected"), [([3.0], [3]), ([0.1] * 128, 0), ([1e-4, 3e-4], [-1, 1])]
)
def test_standardized_advantages_are_finite(given, expected):
    np.testing.assert_allclose(jax.jit(losses.standardize)(np.float32(given)), expected, rtol=1e-5)


def test_every_critic_learns_towards_the_lowest_soft_value():
    def errors(q_tm1, q_t, log_prob):
        return losses.clipped_double_q_learning(
            q_tm1, 1.0, 0.5, losses.soft_values(q_t, log_prob, 2)
        )

    arrays = jnp.array([1.0, 2]), jnp.array([10.0, 4]), jnp.float32(-3)
    assert errors(*arrays).tolist() == [5, 4]
    assert not any(x.any() for x in jax.jit(jax.jacobian(errors, (1, 2)))(*arrays))
    assert losses.soft_policy_loss(*arrays[1:], 2) == -10


@pytest.mark.parametrize(("entropy", "change"), [(-3.0, 2), (0.0, -1)])
def test_the_temperature_rises_while_entropy_is_short(entropy, change):
    gradients = jax.grad(losses.temperature_loss, (0, 1))(0.3, -entropy, -1.0)
    assert gradients == (-change, 0)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, column: losses.score_function_loss(x, column),
        lambda x, column: losses.clipped_surrogate_pg_loss(x, column, 0.2),
        lambda x, column: losses.clipped_value_loss(x, x, column, 0.2),
        lambda x, column: losses.dpg_loss(column, x),
        lambda x, column: losses.soft_policy_loss(x, x, 1.0),
        lambda x, column: losses.clipped_double_q_learning(column, column, 0.9, column),
    ],
)
def test_shapes_that_would_broadcast_are_refused(call):
    with pytest.raises(AssertionError, match="has shape"):
        call(np.ones(4), np.ones((4, 1)))
