"""The named optimizers, which step short arrays as one vector, against plain optax."""

import chex
import jax
import numpy as np
import optax
import pytest

import rljax
from rljax._xla import packing, tracing
from rljax.parts import optimizers
from rljax.reporting import plots
from tests.helpers import StopError, stop_after

SHAPES = {
    "short and long": {
        "a": (3, 5),
        "b": {"long": (100, 90), "scalar": ()},
        "c": (7,),
        "d": (8192,),
    },
    "all long": {"a": (128, 64)},
    "one number": (),
}


def draw(rng, shapes):
    if isinstance(shapes, dict):
        return {name: draw(rng, shape) for name, shape in shapes.items()}
    return rng.standard_normal(shapes, np.float32)


def descend(optimizer, params, gradients):
    def step(carry, gradient):
        updates, state = optimizer.update(gradient, carry[1], carry[0])
        return (optax.apply_updates(carry[0], updates), state), None

    return jax.lax.scan(step, (params, optimizer.init(params)), gradients)[0][0]


@pytest.mark.parametrize(
    ("name", "max_norm", "tree"),
    [
        *((name, 0.5, "short and long") for name in optimizers.OPTIMIZERS),
        *(("adam", None, tree) for tree in SHAPES),
    ],
)
def test_packing_changes_no_step(name, max_norm, tree):
    rng = np.random.default_rng(0)
    params = draw(rng, SHAPES[tree])
    # RAdam's first five steps are plain momentum.
    gradients = jax.tree.map(lambda *x: np.stack(x), *(draw(rng, SHAPES[tree]) for _ in range(9)))
    clip = [optax.clip_by_global_norm(max_norm)] if max_norm else []
    plain = optax.chain(*clip, optimizers.OPTIMIZERS[name](0.1))

    def change(optimizer):
        return jax.tree.map(np.subtract, descend(optimizer, params, gradients), params)

    packed = optimizers.build(name, 0.1, max_norm)
    chex.assert_trees_all_close(change(packed), change(plain), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "expected"),
    # Adam divides a first gradient g by |g| + ε. Centred RMSProp divides it by √(variance + ε).
    [("adam", 2 / (2 + 0.81)), ("centered_rmsprop", 2 / np.sqrt(0.05 * 4 - 0.1**2 + 0.81))],
)
def test_a_named_optimizer_takes_the_agents_epsilon(name, expected):
    agent = rljax.agents.DQN(optimizer=name, optimizer_epsilon=0.81, learning_rate=1.0)
    context = rljax.Context(rljax.envs.make("CartPole-v1"), steps=0, total_steps=1)
    optimizer, weight = optimizers.make_optimizer(agent, context), np.zeros(1, np.float32)
    stepped, _ = optimizer.step(weight, optimizer.init(weight), weight + 2)
    np.testing.assert_allclose(stepped, -expected, rtol=1e-4)


@pytest.mark.usefixtures("rough_compiling")
def test_a_checkpoint_resumes_after_the_packing_is_retuned(tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "save", lambda *_: None)
    problem = rljax.agents.A2C(hidden=(8,), max_grad_norm=None), "Probe/Match", 1280
    options = {"out": tmp_path, "checkpoint_seconds": 0, "resume": True, "eval_episodes": 1}
    with pytest.raises(StopError):
        rljax.train(*problem, callback=stop_after(3), **options)
    expected = rljax.train(*problem, eval_episodes=1).runs[0].params
    monkeypatch.setattr(packing, "_LONG", 10)
    monkeypatch.setattr(tracing, "new_revision", lambda: -2)
    resumed = rljax.train(*problem, **options).runs[0].params
    chex.assert_trees_all_close(resumed, expected, atol=1e-6)
