import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import rljax
from rljax.agents import DQN
from tests.helpers import OWN_UNITS, SMALL_DQN, refused

PROBER = SMALL_DQN.replace(
    hidden=(32,), batch_size=32, gamma=0.8, learning_rate=1e-2, epsilon_end=0.5
)


def learned_values(agent, name, obs):
    (run,) = rljax.train(agent, name, 20_000, num_evals=1).runs
    return agent.q_values(run.env, run.params, jnp.float32(obs)[:, None])


@pytest.mark.parametrize(
    ("name", "obs", "expected"),
    [
        ("Probe/Delay", [0, 1, 2], [[0.64, 0.64], [0.8, 0.8], [1, 1]]),
        ("Probe/Endless", [0], [[5, 5]]),
        ("Probe/Match", [0, 1], [[1, -1], [-1, 1]]),
    ],
)
def test_learns_the_known_values(name, obs, expected):
    np.testing.assert_allclose(learned_values(PROBER, name, obs), expected, atol=0.02)


class Regularized(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        x = nn.Conv(16, (1,))(x[..., None])
        x = nn.relu(nn.BatchNorm(use_running_average=not train, momentum=0.9)(x))
        return nn.Dropout(0.05, deterministic=not train)(x)


@pytest.mark.parametrize(
    "changes",
    [
        {"loss": "huber", "optimizer": optax.rmsprop, "max_grad_norm": 1.0, "rollout_length": 5},
        {
            "network": Regularized(),
            "hidden": DQN.hidden,
            "optimizer": optax.adamw(3e-3),
            "learning_rate": DQN.learning_rate,
        },
    ],
)
def test_other_losses_networks_and_optimizers_learn_too(changes):
    values = learned_values(PROBER.replace(**changes), "Probe/Match", [0, 1])
    np.testing.assert_allclose(values, [[1, -1], [-1, 1]], atol=0.15)


@pytest.mark.parametrize(("loss", "step"), [("squared", 0.5), ("huber", 0.1)])
def test_one_update_worked_by_hand(loss, step):
    """Q = 5 and target Q = 10 everywhere. The error is 1 + 0.9 × 10 - 5 = 5; the rate is 0.1."""
    env = rljax.envs.make("Probe/Endless")
    agent = DQN(hidden=(), optimizer=optax.sgd(0.1), gamma=0.9, loss=loss, learning_starts=0)
    agent = agent.replace(updates_per_step=0.1, **OWN_UNITS)
    context = rljax.Context(env, jnp.int32(10), jnp.int32(100))
    state = agent.init(jax.random.key(0), context)
    state = state._replace(
        params=jax.tree.map(lambda x: jnp.full_like(x, 5), state.params),
        target_params=jax.tree.map(lambda x: jnp.full_like(x, 10), state.params),
    )
    ones = jnp.ones((1, 10))
    obs = 0 * ones[..., None]
    rollout = rljax.Transition(obs, jnp.int32(ones), ones, obs, ones < 0, truncated=ones > 0)
    state, metrics = agent.update(jax.random.key(0), context, state, rollout)
    np.testing.assert_allclose(agent.q_values(env, state.params, obs[0, :1]), [[5, 5 + step]])
    assert metrics["updates"] == 1


def test_the_target_network_is_a_periodic_copy():
    env, agent = (
        rljax.envs.make("CartPole-v1"),
        SMALL_DQN.replace(target_period=501, learning_starts=0),
    )
    state, advance, syncs = rljax.init(agent, env, 0, 10_000), jax.jit(rljax.advance), 0
    for _ in range(501):
        before, (state, _) = state.agent.target_params, advance(agent, env, state, 1)
        target = state.agent.target_params
        if not jax.tree.all(jax.tree.map(np.array_equal, before, target)):
            chex.assert_trees_all_equal(target, state.agent.params)
            syncs += 1
    assert syncs == 10


def test_the_defaults_solve_cartpole():
    result = rljax.train(
        DQN(), "CartPole-v1", rljax.running.sweep.options.Budget.total_steps, [7000, 7001]
    )
    assert result.eval_returns.min() >= 475


def test_a_learning_rate_that_would_be_ignored_is_refused():
    with refused("learning_rate has no effect without an optimizer that is a function of it"):
        rljax.train(
            DQN(optimizer=optax.adam(1e-3)), "CartPole-v1", 10, sweep={"learning_rate": [1, 2]}
        )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"loss": optax.huber_loss}, "loss must be text"),
        ({"optimizer": None}, "optimizer must be text"),
        ({"network": nn.Dense}, "network must be an instance of a Flax module"),
    ],
)
def test_an_object_that_would_be_ignored_is_refused(changes, message):
    with refused(message):
        rljax.train(SMALL_DQN.replace(**changes), "CartPole-v1", 10)


def test_an_optimizer_that_accumulates_steps_learns():
    agent = SMALL_DQN.replace(optimizer=optax.MultiSteps(optax.adam(1e-2), 2), gamma=0.5)
    (run,) = rljax.train(agent, "Probe/Match", 3000).runs
    assert run.eval_return == 1
