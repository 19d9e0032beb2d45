import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax
from hypothesis import given
from hypothesis import strategies as st

from rljax import losses

# Each argument's kind: v is a value, q has an action axis, a is an action, p is a policy.
SIGNATURES = {
    "td_learning": "vvdv",
    "sarsa": "qavdqa",
    "expected_sarsa": "qavdqp",
    "q_learning": "qavdq",
    "double_q_learning": "qavdqq",
}


def arguments(name, batch, seed=0):
    rng = np.random.default_rng(seed)
    draw = {
        "v": lambda: rng.normal(size=batch),
        "d": lambda: rng.choice([0.0, 0.9], size=batch),
        "q": lambda: rng.normal(size=(*batch, 3)),
        "a": lambda: rng.integers(3, size=batch),
        "p": lambda: rng.dirichlet(np.ones(3), size=batch),
    }
    return [jnp.asarray(draw[kind]()) for kind in SIGNATURES[name]]


def test_values_worked_by_hand():
    q_tm1, q_t = jnp.array([1.0, 2.0]), jnp.array([10.0, 4.0])
    assert losses.td_learning(2.0, 1.0, 0.5, 10.0) == 4
    assert losses.q_learning(q_tm1, 1, 1.0, 0.5, q_t) == 4
    assert losses.sarsa(q_tm1, 1, 1.0, 0.5, q_t, 1) == 1
    assert losses.expected_sarsa(q_tm1, 0, 1.0, 0.5, q_t, jnp.array([0.5, 0.5])) == 3.5
    assert losses.double_q_learning(q_tm1, 0, 1.0, 0.5, q_t, jnp.array([0.0, 1.0])) == 2


@pytest.mark.parametrize("name", SIGNATURES)
@given(batch=st.sampled_from([(), (3,), (2, 3)]), seed=st.integers(0, 1000))
def test_agrees_with_rlax_under_any_batch_axes(name, batch, seed):
    oracle, args = getattr(rlax, name), arguments(name, batch, seed)
    for _ in batch:
        oracle = jax.vmap(oracle)
    np.testing.assert_allclose(getattr(losses, name)(*args), oracle(*args), atol=1e-5)


@pytest.mark.parametrize("name", SIGNATURES)
@pytest.mark.parametrize("stop", [True, False])
def test_gradients_agree_with_rlax_and_skip_the_target(name, stop):
    args = arguments(name, ())
    args[SIGNATURES[name].index("d")] = jnp.float32(0.9)
    floats = [i for i, kind in enumerate(SIGNATURES[name]) if kind != "a"]
    ours, theirs = (jax.grad(getattr(m, name), floats)(*args, stop) for m in (losses, rlax))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6), ours, theirs)
    assert ours[0].sum() == -1
    assert any(gradient.any() for gradient in ours[1:]) != stop


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_stray_axis_on_any_argument_is_refused(name):
    args = arguments(name, (3,))
    for i in range(len(args)):
        with pytest.raises(AssertionError, match="has shape"):
            getattr(losses, name)(*args[:i], args[i][..., None], *args[i + 1 :])


def test_float_actions_are_refused():
    with pytest.raises(TypeError, match="integers"):
        losses.q_learning(jnp.zeros(2), 0.5, 0.0, 0.0, jnp.zeros(2))


def test_regression_losses():
    errors = jnp.array([-3.0, -0.5, 0.0, 1.0, 2.0])
    np.testing.assert_allclose(losses.huber_loss(errors), [2.5, 0.125, 0, 0.5, 1.5])
    np.testing.assert_allclose(losses.huber_loss(errors, 2.0), rlax.huber_loss(errors, 2.0))
    np.testing.assert_allclose(losses.l2_loss(errors, errors + 2), 2.0)
    slopes = jax.grad(lambda x: losses.huber_loss(x).sum())(errors)
    np.testing.assert_allclose(slopes, [-1, -0.5, 0, 1, 1])


def test_actions_out_of_range_are_picked_as_jax_indexes_them():
    values, actions = jnp.array([1.0, 2.0, 3.0]), jnp.array([-1, -3, 7])
    assert losses.select_action(jnp.tile(values, (3, 1)), actions).tolist() == [3, 1, 3]
    assert [losses.select_action(values, action) for action in actions] == [3, 1, 3]


def test_a_target_may_be_a_scalar_but_not_a_column():
    assert losses.l2_loss(jnp.array([1.0, 3]), 1.0).tolist() == [0, 2]
    with pytest.raises(AssertionError, match="has shape"):
        losses.l2_loss(jnp.ones(2), jnp.ones((2, 1)))


def test_a_sure_and_right_prediction_has_no_log_loss_and_a_finite_gradient():
    ends = jnp.array([0.0, 1])
    value, slopes = jax.jit(jax.vmap(jax.value_and_grad(losses.log_loss)))(ends, ends)
    assert (value.tolist(), slopes.tolist()) == ([0, 0], [1, -1])
    assert jax.jit(losses.likelihood)(ends, 1 - ends).tolist() == [0, 0]


def test_the_gradient_of_a_pytree_is_clipped():
    def loss(tree):
        clipped = losses.clip_gradient(tree, -1.0, 2.0)
        return 5 * (clipped["a"] - clipped["b"])

    assert jax.jit(jax.grad(loss))({"a": 0.0, "b": 0.0}) == {"a": 2, "b": -1}
