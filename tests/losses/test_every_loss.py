import functools
import inspect
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax
from rlax._src import multistep, transforms

from rljax import losses
from tests.losses.calls import CALLS, SEQUENCES, STEPS, T, arrays, function, is_sequence

# rlax does not export a few of its public functions.
RLAX = types.SimpleNamespace(**vars(multistep) | vars(transforms) | vars(rlax))
SWITCHES = {"stop_target_gradients", "use_stop_gradient"}
assert_close = functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-4)


def parameters(module, name):
    return inspect.signature(getattr(module, name), follow_wrapped=False).parameters


def with_gradients(loss, args, **options):
    """The outputs, and the gradients of an uneven sum of them."""

    def total(*args):
        outputs = jax.tree.leaves(loss(*args, **options))
        return sum(jnp.sin(x + 1).sum() for x in outputs), outputs

    floats = [i for i, x in enumerate(args) if x.dtype == np.float32]
    return jax.grad(total, floats, has_aux=True)(*args)


@pytest.mark.parametrize("name", SEQUENCES | STEPS)
def test_a_batch_has_the_values_and_gradients_of_rlax_under_vmap(name):
    axis, switch = int(is_sequence(name)), SWITCHES & set(parameters(losses, name))

    def theirs(*args, **options):
        return jax.vmap(function(name, RLAX, **options), axis, axis)(*args)

    @jax.jit
    def both(args, stop):
        options = dict.fromkeys(switch, stop)
        return [with_gradients(loss, args, **options) for loss in (function(name), theirs)]

    for stop in (True, False):
        jax.tree.map(assert_close, *both(arrays(name, (2,)), stop))


@pytest.mark.parametrize(
    "name", [name for name in losses.__all__ if inspect.isfunction(getattr(RLAX, name, None))]
)
def test_arguments_have_the_names_order_and_defaults_of_rlax(name):
    def described(module):
        found = inspect.signature(getattr(module, name)).parameters
        return [(key, x.default) for key, x in found.items() if key not in ("done_t", "tx_pair")]

    expected = described(RLAX)
    if name in ("lambda_returns", "discounted_returns"):
        expected[-1] = "stop_target_gradients", None
    assert described(losses) == expected or name == "clip_gradient"


def test_nothing_is_missing():
    modules = "value_learning policy_gradients multistep losses clipping vtrace transforms"
    origins = {f"rlax._src.{module}" for module in [*modules.split(), "nonlinear_bellman"]}
    wanted = {name for name, x in vars(rlax).items() if getattr(x, "__module__", "") in origins}
    assert wanted <= set(losses.__all__)
    pairs = {name for name in losses.__all__ if name.lower().endswith("pair")}
    assert set(losses.__all__) - set(CALLS) == pairs | {"compose_tx", "VTraceOutput"}


@pytest.mark.parametrize("name", CALLS)
def test_runs_without_rank_promotion_under_any_batch_axes(name):
    for batch in [(), (2, 6)]:
        options = {"done_t": np.zeros((T, *batch), bool)} if is_sequence(name) else {}
        with jax.numpy_rank_promotion("raise"):
            jax.eval_shape(function(name, **options), *arrays(name, batch))


@pytest.mark.parametrize("name", [name for name in CALLS if "d" in CALLS[name][0]])
def test_a_scalar_discount_needs_no_rank_promotion(name):
    args = arrays(name, (2, 6))
    kinds = [kind for kind in CALLS[name][0] if kind not in "XZU3"]
    options = {"done_t": None} if is_sequence(name) else {}
    with jax.numpy_rank_promotion("raise"):
        scalars = [0.9 if kind == "d" else x for kind, x in zip(kinds, args, strict=True)]
        jax.eval_shape(lambda: function(name, **options)(*scalars))


@pytest.mark.parametrize("name", SEQUENCES)
def test_a_batch_axis_that_would_broadcast_is_refused(name):
    args = [*arrays(name, (2,)), np.zeros((T, 2), bool)]
    for i in range(len(args)):
        *given, done_t = *args[:i], args[i][:, :1], *args[i + 1 :]
        with pytest.raises(AssertionError, match="has shape"):
            jax.eval_shape(function(name), *given, done_t=done_t)


@pytest.mark.parametrize("name", SEQUENCES)
def test_done_cuts_a_sequence_into_episodes(name):
    """Each of two episodes gets what it would get alone."""
    cut, loss = 2, function(name)

    @jax.jit
    def whole_and_joined(*args):
        first, second = [x[: cut + len(x) - T] for x in args], [x[cut:] for x in args]
        joined = jax.tree.map(lambda *x: jnp.concatenate(x), loss(*first), loss(*second))
        return loss(*args, done_t=jnp.arange(T) == cut - 1), joined

    args = [np.where(x == 0, x.dtype.type(0.9), x) for x in arrays(name, ())]
    jax.tree.map(assert_close, *whole_and_joined(*args))
