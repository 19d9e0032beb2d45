"""What every environment promises."""

import functools
from operator import itemgetter

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax
from tests.helpers import refused

every_env = pytest.mark.parametrize("name", rljax.envs.names())


def play(env, key, length=40):
    """Acts at random without ever resetting."""
    state, obs = env.reset(key)

    def step(carry, key):
        action_key, step_key = jax.random.split(key)
        action, mask = env.action_space.sample(action_key), env.action_mask(carry[1])
        if mask is not None:
            action = jax.random.categorical(action_key, jnp.log(mask))
        state, step = env.step(step_key, carry[0], action)
        return (state, step.obs), step

    last, steps = jax.lax.scan(step, (state, obs), jax.random.split(key, length))
    return obs, steps, [(state, obs), last]


KEYS = jax.random.split(jax.random.key(0, impl="philox4x32"), 8)
rough_jit = functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})
play_many = rough_jit(jax.vmap(play, (None, 0)))


@functools.cache
def episodes(name):
    return play_many(rljax.envs.make(name, max_steps=20), KEYS)


@every_env
def test_steps_have_the_promised_types_and_stay_in_the_space(name):
    space, (first, steps, _) = rljax.envs.make(name).observation_space, episodes(name)
    assert first.dtype == steps.obs.dtype == space.dtype
    assert steps.reward.dtype == jnp.float32
    assert steps.terminated.dtype == steps.truncated.dtype == bool
    chex.assert_shape([steps.reward, steps.terminated, steps.truncated], (8, 40))
    running = np.cumsum(steps.done, 1) - steps.done == 0
    seen = np.concatenate([first, np.asarray(steps.obs)[running]])
    assert jax.vmap(space.contains)(seen).all()
    assert np.isfinite(np.asarray(steps.reward)[running]).all()


@every_env
def test_one_instance_with_a_later_time_limit_equals_the_batch_but_for_truncation(name):
    first, short, _ = jax.device_get(episodes(name))
    alone, long, _ = jax.device_get(rough_jit(play)(rljax.envs.make(name, max_steps=30), KEYS[3]))
    assert (short.truncated == (np.arange(1, 41) >= 20)).all()
    assert (long.truncated == (np.arange(1, 41) >= 30)).all()
    batched = jax.tree.map(lambda x: x[3], (first, short[:3]))  # All but `truncated`.
    chex.assert_trees_all_close((alone, long[:3]), batched, atol=2e-3, rtol=1e-3)


@every_env
def test_a_picture_follows_the_observation(name):
    env, ends = rljax.envs.make(name), jax.device_get(episodes(name)[2])
    moments = [jax.tree.map(itemgetter(i), end) for end in ends for i in range(2)]
    pictures = [rljax.render.frame(env, *moment) for moment in moments]
    assert all(picture.shape == (360, 480, 3) and picture.std() > 1 for picture in pictures)
    varies = len({obs.tobytes() for _, obs in moments}) > 1
    assert (len({picture.tobytes() for picture in pictures}) > 1) == varies


def test_physics_can_be_vmapped():
    def next_velocity(force):
        env, key = rljax.envs.make("MountainCar-v0", force=force, gravity=0), jax.random.key(0)
        return env.step(key, env.reset(key)[0], 2)[1].obs[1]

    np.testing.assert_allclose(jax.vmap(next_velocity)(jnp.array([0.01, 0.02])), [0.01, 0.02])


def test_bad_names_and_parameters_are_refused():
    with refused("unknown environment 'cartpole'; did you mean 'CartPole-v1'?"):
        rljax.envs.make("cartpole")
    with refused("did you mean 'gravity'?"):
        rljax.envs.make("CartPole-v1", gravty=3)
    with refused("pole_mass must be positive, not -1"):
        rljax.envs.make("CartPole-v1", pole_mass=-1)
