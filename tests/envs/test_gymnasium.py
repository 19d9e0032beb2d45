import itertools
import warnings

import chex
import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

import rljax
from rljax import evaluation
from rljax._xla import callbacks
from rljax.envs import from_gymnasium, make
from tests.envs.recording import Watcher, record
from tests.helpers import (
    SMALL_DQN,
    SMALL_DQN_FLAGS,
    Coin,
    StopError,
    assert_same_results,
    refused,
    stop_after,
)

KEY = jax.random.key(0)
FRAMES = np.arange(100, dtype=np.uint8).reshape(4, 5, 5)


class Scripted(gymnasium.Env):
    """Shows one observation, or counts in an array that it reuses. Notes what it is given."""

    made, closed, actions, seeds = [], [], [], []

    def __init__(self, sees=None, does=None, obs=None, reward=1.0, length=100):
        self.observation_space = spaces.Box(0, 100, (1,), np.float64) if sees is None else sees
        self.action_space = spaces.Discrete(2) if does is None else does
        self.obs, self.reward, self.length, self.count = obs, reward, length, np.zeros(1)
        self.made.append(self)

    def reset(self, seed=None, options=None):
        self.seeds.append(seed)
        self.count[:] = 0
        return self.count if self.obs is None else self.obs, {}

    def step(self, action):
        self.actions.append(action)
        self.count += 1
        reward = self.reward(self.count[0]) if callable(self.reward) else self.reward
        obs = self.count if self.obs is None else self.obs
        return obs, reward, self.count[0] == self.length, False, {}

    def close(self):
        self.closed.append(self)


@pytest.fixture(autouse=True)
def forget():
    for notes in Scripted.made, Scripted.closed, Scripted.actions, Scripted.seeds:
        notes.clear()


def test_transitions_equal_a_vector_environments_with_same_step_resets():
    def counter():
        return gymnasium.wrappers.TimeLimit(Scripted(length=next(lengths)), 3)

    def copying():  # Gymnasium's final_obs would be overwritten by the reset.
        return gymnasium.wrappers.TransformObservation(counter(), np.copy, None)

    lengths = itertools.cycle([2, 3, 5])
    ours = record(from_gymnasium(counter).replace(parallel="none"))
    assert len(set(Scripted.seeds[1:4])) == 3  # The first reset was to look for a mask.
    assert Scripted.seeds[4:] == [None] * ours.done.sum()
    lengths = iter([3, 5, 2])
    theirs = gymnasium.vector.SyncVectorEnv([copying] * 3, autoreset_mode="SameStep")
    obs, _ = theirs.reset()
    for step in (jax.tree.map(lambda x, t=t: x[t], ours) for t in range(3)):
        after, reward, terminated, truncated, info = theirs.step(step.action)
        final = [info["final_obs"][i] if step.done[i] else after[i] for i in range(3)]
        np.testing.assert_equal(step[:6], (obs, step.action, reward, final, terminated, truncated))
        obs = after
    assert (ours.next_obs == ours.obs + 1).all()  # No step is spent on a reset.


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1"])
def test_steps_equal_those_of_the_built_in_twin(name):
    steps, twin = record(make(f"gymnasium:{name}", max_steps=25)), make(name)
    obs, action = (x.reshape(180, *x.shape[2:]) for x in (steps.obs, steps.action))
    world = obs if name == "CartPole-v1" else np.c_[np.arctan2(obs[:, 1], obs[:, 0]), obs[:, 2]]
    states = rljax.envs.TimedState(world, np.zeros(180, np.int32))
    expected = jax.jit(jax.vmap(twin.step, (None, 0, 0)))(KEY, states, action)[1]
    for ours, theirs in zip(
        (steps.next_obs, steps.reward, steps.terminated), expected, strict=False
    ):
        np.testing.assert_allclose(ours.ravel(), theirs.ravel(), atol=1e-4)
    assert steps.truncated.any()


def test_max_steps_is_gymnasiums_and_can_be_raised():
    assert make("gymnasium:Pendulum-v1").max_steps == 200
    agent, env = Coin(), make("gymnasium:MountainCar-v0", max_steps=300)
    assert rljax.evaluate(agent, env, None, KEY, 2).tolist() == [-300, -300]
    env = from_gymnasium(gymnasium.make("MountainCar-v0")).replace(max_steps=250)
    assert rljax.evaluate(agent, env, None, KEY, 1) == -250


def test_an_assumed_time_limit_is_announced():
    env = from_gymnasium(Scripted, obs=[0], length=-1)
    with pytest.warns(UserWarning, match="states no time limit, so an episode was cut at 10,000"):
        assert rljax.evaluate(Coin(), env, None, KEY, 1) == 10_000


@pytest.mark.parametrize(
    ("space", "obs", "expected"),
    [
        (spaces.Discrete(3, start=-1), 1, 2),
        (spaces.Box(0, 255, (1, 2), np.uint8), [[3, 255]], np.uint8([[3, 255]])),
        (spaces.Box(0, 9, (1, 2, 2)), [[[1, 2], [3, 4]]], np.float32([[[1], [2]], [[3], [4]]])),
        (spaces.Box(0, 99, (4, 5, 5), np.uint8), FRAMES, np.moveaxis(FRAMES, 0, -1)),
        (spaces.MultiBinary([1, 2]), [[0, 1]], np.int8([0, 1])),
        (spaces.Box(0, 2**40, (), np.int64), 2**40, np.float32(2**40)),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3, start=1)]), (1, 3), 5),
        (spaces.MultiDiscrete([2, 2], start=[5, 0]), np.array([6, 0]), np.int32([1, 0])),
        (
            spaces.Dict(b=spaces.Discrete(2, start=7), a=spaces.Dict(c=spaces.Box(-1, 1, (1, 2)))),
            {"a": {"c": [[0.5, -1]]}, "b": 8},
            {"a": {"c": np.float32([[0.5, -1]])}, "b": np.int32(1)},
        ),
    ],
)
def test_observations_cross_over(space, obs, expected):
    env = from_gymnasium(Scripted, sees=space, obs=obs)
    found = jax.jit(env.reset)(KEY)[1]
    for crossed in found, env.import_observation(obs, None):
        chex.assert_trees_all_equal(*jax.tree.map(jnp.asarray, (crossed, expected)), strict=True)
    assert rljax.spaces.contains(env.observation_space, found)


def test_observations_can_be_flattened_as_gymnasium_does():
    space = spaces.Dict(b=spaces.Discrete(2, start=7), a=spaces.Box(-1, 1, (1, 2)))
    env = from_gymnasium(Scripted, sees=space, obs={"a": [[0.5, -1]], "b": 8})
    assert jax.jit(env.replace(flatten_observations=True).reset)(KEY)[1].tolist() == [0, 1, 0.5, -1]


@pytest.mark.parametrize(
    ("space", "action", "expected"),
    [
        (spaces.Discrete(3, start=-1), 0, -1),
        (spaces.Box(np.zeros(2), np.array([1.0, 2]), dtype=np.float64), [-5.0, 1.5], [0, 1.5]),
        (spaces.Box(0, 9, (1,), np.int64), [2.7], [3]),
        (spaces.MultiDiscrete([[2, 3]], start=[[5, 0]]), [1, 2], [[6, 2]]),
        (spaces.MultiBinary(2), [1, 0], [1, 0]),
    ],
)
def test_actions_cross_over_and_stay_in_their_space(space, action, expected):
    env = from_gymnasium(Scripted, does=space)
    jax.block_until_ready(jax.jit(lambda: env.step(KEY, env.reset(KEY)[0], jnp.array(action)))())
    np.testing.assert_array_equal(Scripted.actions, [expected])
    assert space.contains(Scripted.actions[0])
    np.testing.assert_array_equal(env.export_action(np.array(action)), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sees": spaces.Text(5)}, "Text observations are not supported"),
        ({"sees": spaces.Dict(a=spaces.Sequence(spaces.Discrete(2)))}, "Sequence observations"),
        ({"does": spaces.Tuple([spaces.Discrete(2)])}, "Tuple actions are not supported"),
        ({"colour": 1}, "Scripted raised TypeError"),
        ({"obs": [1, 2]}, "an observation of shape (2,), not (1,)"),
        ({"obs": [np.nan]}, "an observation with NaN"),
        ({"obs": 2, "sees": spaces.Discrete(2)}, "the observation 2, outside its space"),
        ({"reward": np.nan}, "the reward nan, not one finite number"),
        ({"reward": lambda count: 1 // int(count - 9)}, "Scripted raised ZeroDivisionError"),
    ],
)
def test_a_fault_is_named(options, message):
    with refused(message):
        rljax.train(Coin(), from_gymnasium(Scripted, **options), 100)


def test_instances_are_reused_and_closed():
    rljax.train(Coin(), from_gymnasium(Scripted, length=5), 1000, eval_episodes=3)
    assert len(Scripted.made) == 1 + 1 + 2  # One shows its spaces, one is timed, and two train.
    assert {*map(id, Scripted.closed)} == {*map(id, Scripted.made)}


def test_a_loop_that_resets_for_each_episode_keeps_one_instance():
    env = from_gymnasium(Scripted, length=1)
    reset, step = jax.jit(env.reset), jax.jit(env.step)
    assert all(step(KEY, reset(KEY)[0], 0)[1].terminated for _ in range(3))
    assert len(Scripted.made) == 2


def test_a_state_cannot_be_stepped_twice():
    env = make("gymnasium:CartPole-v1")
    step, state = jax.jit(env.step), jax.jit(env.reset)(KEY)[0]
    jax.block_until_ready(step(KEY, state, 0))
    with refused("can be stepped only once"), callbacks.original_errors():
        jax.block_until_ready(step(KEY, state, 1))


def test_a_wrapper_or_an_option_that_the_table_leaves_out_is_not_ignored():
    lake = gymnasium.make("FrozenLake-v1")
    assert hasattr(from_gymnasium(lake), "table")
    assert not hasattr(from_gymnasium(gymnasium.wrappers.TransformReward(lake, abs)), "table")
    assert not hasattr(make("gymnasium:Taxi-v4", fickle_passenger=True), "table")

    class Costly(type(lake.unwrapped)):
        def step(self, action):
            obs, reward, *rest = super().step(action)
            return obs, reward - 1, *rest

    assert not hasattr(from_gymnasium(Costly), "table")
    dense = Scripted(spaces.Discrete(2), obs=0)
    dense.P = np.full((2, 2, 2), 0.5)
    assert not hasattr(from_gymnasium(dense), "table")


def test_the_command_passes_parameters_on_and_remembers_them(tmp_path, capsys):
    def run(value, *more):
        flags = ["--env=gymnasium:CartPole-v1", f"--env_param=sutton_barto_reward={value}", *more]
        argv = ["dqn", *SMALL_DQN_FLAGS, *flags, "--total_steps=100", f"--out={tmp_path}"]
        return rljax.cli.main(type(SMALL_DQN), argv=argv)

    assert run("true").eval_returns == -1
    with pytest.raises(SystemExit):
        run("false", "--resume")
    assert "sutton_barto_reward=True" in capsys.readouterr().err


def test_atari_frames_equal_those_of_gymnasiums_wrappers():
    env = make("ALE/Pong-v5")
    assert (env.action_space.n, env.max_steps) == (6, 27_000)
    theirs = gymnasium.wrappers.AtariPreprocessing(gymnasium.make("ALE/Pong-v5", frameskip=1))
    theirs = gymnasium.wrappers.FrameStackObservation(theirs, 4)
    (state, obs), step, total = jax.jit(env.reset)(KEY), jax.jit(env.step), 0
    expected, _ = theirs.reset(seed=int(jax.random.bits(KEY) >> 2))
    for action in np.random.default_rng(0).integers(6, size=80):
        np.testing.assert_array_equal(obs, np.moveaxis(expected, 0, -1), strict=True)
        state, (obs, reward, *_) = step(KEY, state, action)
        expected, their_reward, *_ = theirs.step(action)
        assert reward == their_reward
        total += their_reward
    assert total < 0


def test_ales_vector_environment_shows_what_the_wrappers_show():
    """Without sticky actions, only the no-ops at the start differ, and the ball is not yet out."""
    env = make("ALE/Pong-v5", repeat_action_probability=0.0)
    fast, slow = (record(x) for x in (env, env.replace(parallel="none")))
    assert (fast.obs[0] == fast.obs[0, ..., -1:]).all()  # As replay's frame stacks assume.
    assert np.abs(np.median(fast.obs, (0, 1)) - np.median(slow.obs, (0, 1))).mean() < 1
    np.testing.assert_array_equal(fast.next_obs[..., :3], fast.obs[..., 1:])


def test_an_atari_episode_is_restored_without_loading_the_game_again(tmp_path):
    env, agent = make("ALE/Pong-v5", max_steps=40), Watcher(num_envs=1)
    options = {"eval_episodes": 1, "num_evals": 2}
    with pytest.raises(StopError):
        rljax.train(agent, env, 130, out=tmp_path, callback=stop_after(1), **options)
    with warnings.catch_warnings(action="error", category=UserWarning):
        resumed = rljax.train(agent, env, 130, out=tmp_path, resume=True, **options)
    assert_same_results(resumed, rljax.train(agent, env, 130, **options))


class Still(rljax.Agent):
    def act(self, key, context, params, memory, obs):
        return jnp.int32(0), memory


def test_an_evaluation_gives_up_on_a_policy_that_never_fires():
    env = make("ALE/Breakout-v5")
    begun = evaluation.begin(Still(), env, KEY, 1)
    played = evaluation.play(Still(), env, None, begun, env.max_steps, evaluation.Manner())
    assert (played.done, played.returns, played.steps) == (True, 0, 5 * 60 * 15)


class Fading(gymnasium.Env):
    """Pays at steps 3, 6, 9 and 14 of each episode."""

    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return 0, float(self.time in (3, 6, 9, 14)), self.time == 20, False, {}


@pytest.mark.parametrize(("limit", "expected"), [(2, 0), (3, 3), (4, 3), (5, 4), (None, 4)])
def test_only_steps_in_a_row_without_a_reward_end_an_evaluated_episode(limit, expected):
    env = from_gymnasium(Fading).replace(max_steps=30, max_idle_steps=limit)
    np.testing.assert_array_equal(evaluation.evaluate(Still(), env, None, KEY, 3), [expected] * 3)


def test_dqn_trains_on_atari():
    agent = SMALL_DQN.replace(num_envs=2, learning_starts=20, batch_size=4)
    (run,) = rljax.train(
        agent, make("ALE/Pong-v5", max_steps=30), 100, eval_episodes=1, num_evals=1
    ).runs
    assert (run.status, run.updates) == ("finished", 8)
    assert run.params["params"]["torso"]["kernel_0"].shape == (8 * 8 * 4, 32)
