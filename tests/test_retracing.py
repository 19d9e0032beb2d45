"""In one process, as in a notebook, training runs the code as it is now."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax
from rljax.agents import QLearning

REWARD = -1.0
REWARDS = np.full(100, -1.0, np.float32)


@pytest.fixture
def unchanged_code():
    """Here the code does change."""


def plain():
    return REWARD


@jax.jit
def jitted():
    return REWARD


@jax.jit
def from_array():
    return jnp.asarray(REWARDS).mean()


def from_host():
    return jax.pure_callback(lambda now=REWARD: np.float32(now), jnp.float32(0))


class Walk(rljax.envs.TimedEnvironment):
    """Eight steps, each of which pays what `pay` says."""

    observation_space, action_space = rljax.spaces.Discrete(9), rljax.spaces.Discrete(2)

    def start(self, key):
        return jnp.int32(0)

    def move(self, key, world, action):
        return world + 1, pay(), world == 7


pay = plain


def by_sweep():
    result = rljax.train(QLearning(), Walk(), 80, num_logs=1, eval_episodes=1)
    assert result.metrics["episode_return"] == result.eval_returns
    return result.eval_returns.item()


def by_episodes():
    return rljax.train_episodes(QLearning(epsilon_start=0.1), Walk(), 1).item()


def by_pure_loop():
    agent, env = QLearning(), Walk()
    return rljax.advance(agent, env, rljax.init(agent, env, 0, 8), 8)[1].episode_return


@pytest.mark.parametrize(
    ("train", "source"),
    [
        *((by_sweep, source) for source in (plain, jitted, from_array, from_host)),
        (by_episodes, plain),
        (by_pure_loop, plain),
    ],
)
def test_a_changed_global_takes_effect(train, source, monkeypatch):
    monkeypatch.setitem(globals(), "pay", source)
    assert train() == -8
    monkeypatch.setitem(globals(), "REWARD", -10.0)
    monkeypatch.setitem(globals(), "REWARDS", 10 * REWARDS)
    assert train() == -80


def test_a_redefined_function_takes_effect_and_an_equal_one_compiles_nothing(
    monkeypatch, compilations
):
    assert by_sweep() == -8
    compilations.clear()
    monkeypatch.setitem(globals(), "pay", lambda: -1.0)
    assert by_sweep() == -8
    assert not compilations
    monkeypatch.setitem(globals(), "pay", lambda: 3.0)
    assert by_sweep() == 24


class Tariff(Walk):
    small: float = rljax.setting(-1.0, "")
    large: float = rljax.setting(-10.0, "")

    def move(self, key, world, action):
        return world + 1, getattr(self, TARIFF), world == 7


TARIFF = "small"


def test_a_program_that_reads_another_field_is_another_program(monkeypatch):
    assert rljax.train(QLearning(), Tariff(), 80).eval_returns == -8
    monkeypatch.setitem(globals(), "TARIFF", "large")
    assert rljax.train(QLearning(), Tariff(), 80).eval_returns == -80


class OneStep(rljax.envs.FiniteEnvironment):
    def tabulate(self):
        return rljax.mdp.from_outcomes(
            state=0, action=[0], next_state=1, probability=1, reward=REWARD
        )


def test_a_table_follows_the_global_that_it_is_built_from(monkeypatch):
    env = OneStep()
    monkeypatch.setitem(globals(), "REWARD", -10.0)
    assert rljax.train(QLearning(), env, 10).eval_returns == -10
