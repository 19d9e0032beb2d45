"""Classic control against Gymnasium, transition by transition."""

import gymnasium
import jax
import numpy as np
import pytest

import rljax
from rljax.envs import TimedState


def pump(velocity):
    """Pushing along the motion builds up a swing, and so reaches walls and goals."""
    return lambda state: np.sign(state[velocity])


DRIVERS = {
    "CartPole-v1": lambda state: int(state[2] + 0.3 * state[3] > 0),
    "Acrobot-v1": lambda state: int(pump(3)(state)) + 1,
    "MountainCar-v0": lambda state: int(pump(1)(state)) + 1,
    "MountainCarContinuous-v0": lambda state: np.float32([1.5 * pump(1)(state)]),
    "Pendulum-v1": lambda state: np.float32([3 * pump(1)(state)]),
}
every_task = pytest.mark.parametrize("name", DRIVERS)


def gymnasium_transitions(name, count=4000):
    env, rng, rows = gymnasium.make(name), np.random.default_rng(0), []
    env.action_space.seed(0)
    env.reset(seed=0)
    time, episode = 0, 0
    for _ in range(count):
        state = np.array(env.unwrapped.state, np.float32)
        env.unwrapped.state = state.astype(np.float64)
        at_random = rng.random() < [0.0, 1.0, 0.2][episode % 3]
        action = env.action_space.sample() if at_random else DRIVERS[name](state)
        *step, _ = env.step(action)
        rows.append((state, time, action, *step))
        time += 1
        if step[2] or step[3]:
            env.reset()
            time, episode = 0, episode + 1
    return [np.array(column) for column in zip(*rows, strict=True)]


@every_task
def test_every_transition_agrees(name):
    state, time, action, obs, reward, terminated, truncated = gymnasium_transitions(name)
    step = jax.jit(jax.vmap(rljax.envs.make(name).step, (None, 0, 0)))
    _, ours = step(jax.random.key(0), TimedState(state, time), action)
    np.testing.assert_allclose(ours.obs, obs, atol=2e-5, rtol=2e-5)
    np.testing.assert_allclose(ours.reward, reward, atol=1e-4)
    np.testing.assert_array_equal(ours.terminated, terminated)
    np.testing.assert_array_equal(ours.truncated, truncated)
    assert truncated.any()
    assert terminated.any() == (name != "Pendulum-v1")


@every_task
def test_spaces_and_limits_agree(name):
    ours, theirs = rljax.envs.make(name), gymnasium.make(name)
    assert ours.max_steps == theirs.spec.max_episode_steps
    for attribute in "observation_space", "action_space":
        space, expected = getattr(ours, attribute), getattr(theirs, attribute)
        if isinstance(expected, gymnasium.spaces.Discrete):
            assert space.n == expected.n
        else:
            np.testing.assert_allclose(space.bounds, (expected.low, expected.high), rtol=1e-6)


@every_task
def test_first_observations_are_distributed_alike(name):
    theirs = gymnasium.make(name)
    expected = np.array([theirs.reset(seed=seed)[0] for seed in range(2000)])
    _, obs = jax.vmap(rljax.envs.make(name).reset)(jax.random.split(jax.random.key(0), 2000))
    levels = [0, 0.1, 0.5, 0.9, 1]
    gap = np.abs(np.quantile(obs, levels, axis=0) - np.quantile(expected, levels, axis=0))
    assert (gap <= 0.06 * np.ptp(expected, axis=0)).all()
