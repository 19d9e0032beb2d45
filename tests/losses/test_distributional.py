import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax
from hypothesis import given
from hypothesis import strategies as st

from rljax import losses

ATOMS, OTHER_ATOMS = jnp.array([-2.0, -0.5, 0.0, 1.0, 3.0]), jnp.array([-3.0, 0.0, 1.0, 2.0])
TAUS = jnp.array([0.1, 0.3, 0.5, 0.7, 0.9])
# A tuple is the shape of one example's floats, and an array is shared by the batch.
CATEGORICAL = ATOMS, (3, 5), "action", (), "discount", OTHER_ATOMS, (3, 4)
QUANTILE = (5, 3), TAUS, "action", (), "discount", (4, 3), (4, 3)
CASES = [
    ("categorical_q_learning", CATEGORICAL, {}),
    ("categorical_double_q_learning", (*CATEGORICAL, (3,)), {}),
    ("categorical_l2_project", ((4,), (4,), ATOMS), {}),
    ("quantile_q_learning", QUANTILE, {}),
    ("quantile_q_learning", QUANTILE, {"huber_param": 0.7}),
    ("quantile_regression_loss", ((5,), TAUS, (4,)), {"huber_param": 1.0}),
]


def arguments(kinds, batch, seed=0):
    rng = np.random.default_rng(seed)

    def draw(kind):
        if isinstance(kind, str):
            return rng.choice([0, 1, 2] if kind == "action" else [0.0, 0.9, 0.9], batch)
        return 2 * rng.normal(size=batch + kind) if isinstance(kind, tuple) else kind

    return [jnp.asarray(draw(kind)) for kind in kinds]


@pytest.mark.parametrize(("name", "kinds", "options"), CASES)
@pytest.mark.parametrize("batch", [(), (4, 5)])
def test_agrees_with_rlax_under_any_batch_axes(name, kinds, options, batch):
    ours, oracle = (functools.partial(getattr(m, name), **options) for m in (losses, rlax))
    for _ in batch:
        oracle = jax.vmap(oracle, [None if isinstance(k, jax.Array) else 0 for k in kinds])
    args = arguments(kinds, batch)
    np.testing.assert_allclose(jax.jit(ours)(*args), jax.jit(oracle)(*args), atol=1e-5)


@pytest.mark.parametrize(("name", "kinds", "options"), [c for c in CASES if "learning" in c[0]])
def test_gradients_agree_with_rlax_and_skip_the_target(name, kinds, options):
    floats, args = [i for i, k in enumerate(kinds) if isinstance(k, tuple)], arguments(kinds, ())
    ours, theirs = (
        jax.jit(jax.grad(functools.partial(getattr(m, name), **options), floats))(*args)
        for m in (losses, rlax)
    )
    np.testing.assert_allclose(ours[0], theirs[0], atol=1e-6)
    assert [bool(gradient.any()) for gradient in ours] == [True] + [False] * (len(ours) - 1)


@pytest.mark.parametrize(
    ("reward", "target"),
    [(0.0, [0, 1, 0]), (5.0, [0, 0, 1]), (-1.0, [1, 0, 0]), (0.25, [0, 0.75, 0.25])],
)
def test_a_terminal_reward_keeps_all_its_mass(reward, target):
    atoms, logits = jnp.array([-1.0, 0, 1]), jnp.zeros((1, 3))
    gradient = jax.grad(losses.categorical_q_learning, 1)(
        atoms, logits, 0, reward, 0.0, atoms, logits
    )
    np.testing.assert_allclose(1 / 3 - gradient[0], target, atol=1e-6)


@given(st.lists(st.sampled_from([-2, -0.5, 0, 3]) | st.floats(-2, 3), min_size=3, max_size=3))
def test_a_projection_keeps_mass_and_mean(points):
    points, probs = jnp.float32(points), jnp.array([0.2, 0.3, 0.5])
    projected = losses.categorical_l2_project(points, probs, ATOMS)
    np.testing.assert_allclose([projected.sum(), projected @ ATOMS], [1, probs @ points], atol=1e-5)


def test_quantile_regression_worked_by_hand():
    """The errors are -1 and 3: (0.75 × 1 + 0.25 × 3) / 2."""
    assert (
        losses.quantile_regression_loss(jnp.ones(1), jnp.array([0.25]), jnp.array([0.0, 4])) == 0.75
    )


def test_importance_weights_worked_by_hand():
    np.testing.assert_allclose(losses.importance_weights(jnp.array([0.1, 0.4]), 0.5), [1, 0.5])


@pytest.mark.parametrize(("name", "kinds"), [c[:2] for c in CASES if "learning" in c[0]])
def test_a_column_of_rewards_is_refused(name, kinds):
    args = arguments(kinds, (4,))
    args[3] = args[3][:, None]
    with pytest.raises(AssertionError, match=r"has shape \(4, 1\)"):
        getattr(losses, name)(*args)
