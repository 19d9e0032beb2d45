import sys

import jax.numpy as jnp
import numpy as np
import pytest

import rljax
from rljax.envs import check, make
from rljax.spaces import Box, Discrete
from tests.helpers import Coin, refused


class Walk(rljax.Environment):
    observation_space, action_space = Box(0, 10, (1,)), Discrete(2)

    def reset(self, key):
        return jnp.zeros(1), jnp.zeros(1)

    def step(self, key, state, action):
        state += action
        return state, rljax.Step(state, -1.0, state[0] >= 10, False)


def timed_step(self, key, time, action):
    return time + 1, rljax.Step(0 * time, 0.0, time[0] + 1 >= self.max_steps, False)


def changed_step(change):
    def step(self, key, state, action):
        return change(self, *Walk.step(self, key, state, action))

    return {"step": step}


def changed(**fields):
    def change(env, state, step):
        return state, step._replace(**{name: f(env, step) for name, f in fields.items()})

    return changed_step(change)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (
            {"action_space": 2},
            "action_space must be an rljax.spaces.Box, Discrete or MultiDiscrete, not int",
        ),
        ({"__annotations__": {"mode": str}, "mode": "easy"}, "mode holds more than numbers"),
        ({"reset": lambda self, key: jnp.zeros(1)}, "reset must return (state, obs)"),
        ({"reset": lambda self, key: 1 / 0}, "reset raised ZeroDivisionError"),
        (
            {"observation_space": Box(0, 10, (2,))},
            "obs is float32[1] where observation_space says float32[2]",
        ),
        (
            changed_step(lambda _, state, step: (state, *step)),
            "step must return (state, rljax.Step(",
        ),
        (
            changed_step(lambda _, state, step: (jnp.int32(state), step)),
            "state is float32[1] after reset, but int32[1] after step",
        ),
        (changed_step(lambda _, state, step: ((state,), step)), "another structure after step"),
        (changed(reward=lambda _, step: 1 if step.terminated else 0), "Use jnp.where for if"),
        (changed(reward=lambda _, step: step.obs), "reward must be one number, not float32[1]"),
        (changed(terminated=lambda *_: 0), "terminated must be one boolean, not int32[]"),
        (
            {"action_mask": lambda self, obs: obs > 0},
            "action_mask must return bool[2], not bool[1]",
        ),
        (
            changed(reward=lambda *_: np.random.default_rng().random()),
            "the same key gives different",
        ),
        (changed(reward=lambda _, step: 1 / step.obs[0]), "a reward is NaN or infinite"),
        ({"observation_space": Box(0, 9, (1,))}, "the observation [10.] is outside"),
        ({"action_mask": lambda self, obs: jnp.zeros(2, bool)}, "action_mask allows no action"),
        ({"step": timed_step}, "a time limit must set only truncated"),
    ],
)
def test_a_fault_is_explained(members, message):
    with refused(message):
        check(type("Faulty", (Walk,), members)())


@pytest.mark.parametrize("name", ["CartPole-v1", "Rooms-Episodic", "gymnasium:Blackjack-v1"])
def test_a_sound_environment_passes(name):
    assert check(make(name)) is None


def test_array_fields_and_a_limit_that_is_left_to_the_loop_are_sound():
    class Priced(Walk):
        max_steps = 10
        prices: np.ndarray = rljax.setting(None, "")

        def step(self, key, state, action):
            return state + 1, rljax.Step(state + 1, self.prices[action], False, False)

    assert check(Priced(prices=np.ones(2))) is None


def test_training_checks_the_types_of_a_users_environment():
    with refused("Faulty is not a valid environment: reset must return"):
        rljax.train(Coin(), type("Faulty", (Walk,), {"reset": lambda self, key: 0})(), 10)


MODULE = """
import gymnasium, rljax

class Slow(rljax.envs.CartPole):
    max_steps = 3

class Narrow(rljax.envs.CartPole):
    observation_space = rljax.spaces.Box(0, 0, (4,))

def hosted():
    return gymnasium.make("CartPole-v1", max_episode_steps=3)

def nothing():
    pass

gymnasium.register("Short-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=3)
"""


@pytest.fixture
def users_module(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    del sys.modules["mine"], sys.modules["gymnasium"].registry["Short-v0"]


@pytest.mark.parametrize("name", ["mine:Slow", "mine:hosted", "gymnasium:mine:Short-v0"])
def test_a_users_environment_trains_by_name(name, users_module):
    assert rljax.train(Coin(), name, 20, num_evals=1).eval_returns == 3


def test_a_bad_factory_is_refused(users_module):
    for name, message in {
        "mine:Narrow": "is outside observation_space",
        "mine:nothing": "mine:nothing gives NoneType, not an environment",
        "mine:absent": "importing mine:absent raised AttributeError",
        "yours:Slow": "No module named 'yours'",
    }.items():
        with refused(message):
            make(name)
