import gymnax
import gymnax.wrappers
import jax
import numpy as np
import pytest

import rljax
from tests.helpers import SMALL_DQN, refused

KEY = jax.random.key(0)


@pytest.mark.parametrize("name", [n for n in gymnax.registered_envs if "MNIST" not in n])
def test_every_environment_has_sound_types(name):
    env = rljax.envs.make(f"gymnax:{name}")  # This checks them.
    assert env.max_steps == env.params.max_steps_in_episode


def test_the_last_step_is_gymnaxs_before_its_reset():
    env, (theirs, params) = rljax.envs.make("gymnax:CartPole-v1"), gymnax.make("CartPole-v1")
    (state, _), step = env.reset(KEY), jax.jit(env.step)
    their_state, terminated = theirs.reset(KEY, params)[1], False
    while not terminated:
        state, ours = step(KEY, state, 1)
        _, their_state, reward, terminated, truncated, info = theirs.step(KEY, their_state, 1)
        np.testing.assert_allclose(ours.obs, info["final_observation"], atol=1e-6)
        assert ours[1:] == (reward, terminated, truncated)


def test_a_time_limit_only_truncates_and_parameters_pass():
    env = rljax.envs.make("gymnax:CartPole-v1", max_steps=1, force_mag=0.0, gravity=0.0)
    state, obs = env.reset(KEY)
    step = env.step(KEY, state, 1)[1]
    assert (step.terminated, step.truncated) == (False, True)
    assert step.obs[1] == pytest.approx(float(obs[1]), abs=1e-5)


def test_dqn_learns_catch():
    agent = SMALL_DQN.replace(hidden=(64,), buffer_size=10_000, batch_size=64, gamma=0.9)
    assert rljax.train(agent, "gymnax:Catch-bsuite", 30_000, num_evals=1).eval_returns == 1


def test_a_bad_name_or_parameter_is_refused():
    with refused("did you mean 'Catch-bsuite'?"):
        rljax.envs.make("gymnax:Catch-suite")
    with refused("gravty"):
        rljax.envs.make("gymnax:CartPole-v1", gravty=1)
    with refused("Pendulum-v1 raised TypeError"):
        rljax.envs.make("gymnax:Pendulum-v1", g="abc")


def test_a_wrapper_that_would_be_skipped_is_refused():
    wrapped = gymnax.wrappers.LogWrapper(gymnax.make("CartPole-v1")[0])
    with refused("LogWrapper wraps or overrides gymnax's step"):
        rljax.envs.from_gymnax(wrapped)
