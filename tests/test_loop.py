from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax
from tests.helpers import SMALL_DQN, Coin, refused


class Recording(NamedTuple):
    params: None
    rollout: rljax.Transition
    draw: jax.Array


class Recorder(rljax.Agent):
    """Keeps its last rollout. Its memory counts an episode's steps and holds a random draw."""

    num_envs: int = rljax.setting(2, "", static=True)
    rollout_length: int = rljax.setting(7, "", static=True)

    def init(self, key, context):
        zeros = jnp.zeros((self.rollout_length, self.num_envs))
        obs, action, flag = zeros[..., None], zeros.astype(int), zeros.astype(bool)
        return Recording(
            None, rljax.Transition(obs, action, zeros, obs, flag, flag, (zeros, zeros)), 0.0
        )

    def initial_memory(self, context):
        return jnp.float32(0), jnp.float32(0)

    def act(self, key, context, params, memory, obs):
        return jnp.int32(0), (memory[0] + 1, jax.random.uniform(key))

    def update(self, key, context, state, rollout):
        return Recording(None, rollout, jax.random.uniform(key)), {}


def run(agent, name, iterations):
    env = rljax.envs.make(name)
    return rljax.advance(agent, env, rljax.init(agent, env, 0, 1000), iterations)


@pytest.mark.parametrize("num_envs", [1, 2])
def test_the_final_observation_survives_the_reset(num_envs):
    rollout = run(Recorder(num_envs), "Probe/Counter", 1)[0].agent.rollout
    assert rollout.obs[:, -1, 0].tolist() == [0, 1, 2, 0, 1, 2, 0]
    assert rollout.next_obs[:, -1, 0].tolist() == [1, 2, 3, 1, 2, 3, 1]
    assert rollout.truncated[:, -1].tolist() == [0, 0, 1, 0, 0, 1, 0]
    assert not rollout.terminated.any()
    assert rollout.memory[0][:, -1].tolist() == [1, 2, 3, 1, 2, 3, 1]


def test_a_time_limit_bootstraps_and_a_termination_does_not():
    for name, expected in ("Probe/Counter", 10), ("Probe/Delay", 1):
        last = jax.tree.map(lambda x: x[2, 0], run(Recorder(), name, 1)[0].agent.rollout)
        assert rljax.losses.td_target(last.reward, last.discount(0.9), 10.0) == expected


def test_every_episode_is_counted_alike():
    _, totals = run(Recorder(), "Probe/Counter", 3)
    assert (totals.episodes, totals.episode_return, totals.episode_length) == (14, 42, 42)
    assert totals.updates == 3


def test_no_key_is_used_twice():
    states = [run(Recorder(), "Probe/Counter", count)[0].agent for count in (1, 2)]
    draws = np.concatenate([np.append(state.rollout.memory[1], state.draw) for state in states])
    assert len(set(draws)) == 30


def test_splitting_the_iterations_changes_nothing():
    env, advance = rljax.envs.make("CartPole-v1"), jax.jit(rljax.advance)
    start, zero = advance(SMALL_DQN, env, jax.jit(rljax.init)(SMALL_DQN, env, 0, 1000), 0)
    state, totals = advance(SMALL_DQN, env, start, 37, zero)
    chex.assert_trees_all_equal(
        advance(SMALL_DQN, env, state, 63, totals), advance(SMALL_DQN, env, start, 100, zero)
    )


def test_gradients_through_training_match_finite_differences():
    env = rljax.envs.make("Probe/Delay")

    @jax.jit
    @jax.value_and_grad
    def total_loss(rate):
        agent = SMALL_DQN.replace(learning_rate=rate, optimizer="sgd", epsilon_end=1.0)
        return rljax.advance(agent, env, rljax.init(agent, env, 0, 200), 20)[1].metrics["td_loss"]

    slope = (total_loss(0.0201)[0] - total_loss(0.0199)[0]) / 0.0002
    assert float(total_loss(0.02)[1]) == pytest.approx(float(slope), rel=0.02)


class Unbounded(rljax.envs.probes.Counter):
    def step(self, key, state, action):
        state, step = super().step(key, state, action)
        return state, step._replace(truncated=jnp.bool(False))


def test_evaluation_counts_each_episode_once_and_obeys_max_steps():
    def returns(env):
        return rljax.evaluate(Coin(), env, None, jax.random.key(0), 200)

    assert (returns(Unbounded(max_steps=5)) == 5).all()
    balanced = returns(rljax.envs.make("CartPole-v1"))
    assert 19 < balanced.mean() < 26  # A random policy lasts about 22 steps.
    assert balanced.min() < 12 < 40 < balanced.max()


class Stack(rljax.envs.TimedEnvironment):
    """Shifts its frames in place, and pays while they stay consecutive."""

    action_space = rljax.spaces.Discrete(2)
    observation_space = rljax.spaces.Box(-100, 100, (4, 1))

    def start(self, key):
        return jnp.arange(4.0)[:, None]

    def move(self, key, world, action):
        world = world.at[1:].set(world[:-1]).at[0].add(-1)
        return world, (jnp.diff(world, axis=0) == 1).all(), False


@pytest.mark.parametrize("count", [1, 2])
def test_a_frame_stack_is_not_miscompiled(count):
    agent = SMALL_DQN.replace(num_envs=count)
    result = rljax.train(agent, Stack(max_steps=10), 40, num_logs=1, eval_episodes=count)
    assert result.metrics["episode_return"] == result.eval_returns == 10


def test_the_pure_loop_refuses_more_steps_than_it_can_count():
    with refused("total_steps must be from 1 to 2,147,483,647"):
        rljax.init(Coin(), Stack(), 0, np.int64(3e9))


class Drip(rljax.envs.TimedEnvironment):
    observation_space, action_space = rljax.spaces.Discrete(1), rljax.spaces.Discrete(2)

    def start(self, key):
        return jnp.int32(0)

    def move(self, key, world, action):
        return world, 0.1, False


class Steady(Coin):
    num_envs = 1

    def update(self, key, context, state, rollout):
        return state, {"tenth": 0.1}


def test_a_million_rewards_of_a_tenth_add_up():
    result = rljax.train(Steady(), Drip(max_steps=10**6), 10**6, num_logs=1, eval_episodes=1)
    assert result.metrics["episode_return"] == result.eval_returns == 100_000


def test_means_over_many_episodes_and_updates_do_not_drift():
    agent, env = Steady(), Drip(max_steps=1)
    metrics = rljax.train(agent, env, 10**7, num_logs=1, eval_episodes=10**6).metrics
    for name in "episode_return", "tenth", "eval_return":
        assert metrics[name] == pytest.approx(0.1, rel=2e-7), name
    _, totals = rljax.advance(agent, env, rljax.init(agent, env, 0, 1), 10**6)
    assert totals.episode_return == totals.metrics["tenth"] == 100_000
