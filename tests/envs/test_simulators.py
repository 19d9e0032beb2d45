"""Gymnasium environments as users write them: with state, with one client, slow, or in vectors."""

import functools
import json
import os
import random
import threading
import time
import warnings

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces, vector, wrappers

import rljax
from rljax.agents import DQN, PPO
from rljax.envs import from_gymnasium, make
from rljax.reporting import plots
from tests.envs.recording import Recorder, Watcher, record
from tests.helpers import (
    SMALL,
    StopError,
    assert_same_results,
    assert_same_runs,
    refused,
    stop_after,
)

pytestmark = pytest.mark.usefixtures("rough_compiling")


@pytest.fixture(autouse=True)
def without_pictures(monkeypatch):
    monkeypatch.setattr(plots, "save", lambda *_: None)


class Walk(gymnasium.Env):
    """Shows its episode's number, the time and some luck. A seed starts the walk again."""

    observation_space = spaces.Box(0, np.inf, (3,), np.float64)
    action_space = spaces.Discrete(2)
    walks = True

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.episode = 0 if seed is not None or not self.walks else self.episode + 1
        self.time, self.length = 0, 2 + int(5 * self.luck())
        return self.show(), {}

    def step(self, action):
        self.time += 1
        info = {"is_success": self.length > 4, "step": 7, "text": "a", "=x": 1.0}
        is_over = self.time == self.length
        return self.show(), 1.0, is_over and self.length > 3, is_over and self.length <= 3, info

    def show(self):
        return np.array([self.episode, self.time, self.luck()])

    def luck(self):
        return self.np_random.random()


class Dice(Walk):
    """It repeats itself from a seed, by generators of its own."""

    walks = False

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.old, self.plain = np.random.RandomState(seed), random.Random(seed)
        return super().reset(seed=seed)

    def luck(self):
        return (self.old.rand() + self.plain.random() + self.np_random.random()) / 3


def assert_in_order(steps):
    episode, time, _ = np.moveaxis(steps.obs, -1, 0)
    np.testing.assert_array_equal(episode, np.cumsum(steps.done, 0) - steps.done)
    np.testing.assert_array_equal(steps.next_obs[..., :2], np.stack([episode, time + 1], -1))
    np.testing.assert_array_equal(time[1:], np.where(steps.done, 0, time + 1)[:-1])
    assert (steps.reward == 1).all()  # A reset step would have none.
    assert steps.terminated.any()
    assert steps.truncated.any()


@pytest.mark.parametrize("parallel", ["none", "threads", "processes"])
def test_each_environment_plays_its_episodes_in_order_wherever_it_runs(parallel):
    steps = record(from_gymnasium(Walk).replace(parallel=parallel))
    assert_in_order(steps)
    np.testing.assert_equal(steps, record(from_gymnasium(Walk)))


@pytest.mark.parametrize("max_steps", [100, 4])
@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *((vector.SyncVectorEnv, mode) for mode in vector.AutoresetMode),
        (vector.AsyncVectorEnv, "NextStep"),
    ],
)
def test_a_vector_environment_gives_no_reset_step(kind, mode, max_steps):
    env = from_gymnasium(lambda: kind([Walk] * 3, autoreset_mode=mode)).replace(max_steps=max_steps)
    assert_in_order(record(env))


@pytest.mark.parametrize("mode", vector.AutoresetMode)
def test_a_vector_environment_sets_num_envs_and_is_evaluated_on_whole_episodes(mode):
    env = from_gymnasium(lambda: vector.SyncVectorEnv([Walk] * 4, autoreset_mode=mode))
    result = rljax.train(Watcher(), env, 4000, eval_episodes=201, num_evals=2, num_logs=2)
    assert result.runs[0].agent.num_envs == 4
    np.testing.assert_allclose(result.metrics["episode_return"], result.metrics["episode_length"])
    np.testing.assert_allclose(result.metrics["eval_return"], 4, atol=0.3)
    np.testing.assert_allclose(result.metrics["is_success"], 0.4, atol=0.07)
    with refused("num_envs is 2, but the vector environment has 4"):
        rljax.train(Watcher(num_envs=2), env, 10)


def test_a_function_that_takes_num_envs_is_given_the_agents():
    assert_in_order(
        record(from_gymnasium(lambda num_envs: vector.SyncVectorEnv([Walk] * num_envs)))
    )


def test_gymnasiums_numpy_cartpole_gives_no_reset_step():
    steps = record(from_gymnasium(lambda: gymnasium.make_vec("CartPole-v1", 3)))
    assert (steps.reward == 1).all()
    assert np.abs(steps.next_obs[steps.terminated][:, 2]).min() > 0.2


def test_a_vector_environment_that_cannot_reset_one_alone_is_refused():
    with refused("cannot reset one environment alone (NormalizeObservation does not support"):
        from_gymnasium(
            lambda: wrappers.vector.NormalizeObservation(vector.SyncVectorEnv([Walk] * 2))
        )


def test_envpool_gives_no_reset_step():
    pytest.importorskip("envpool")
    steps = record(make("envpool:CartPole-v1"))
    assert (steps.reward == 1).all()
    assert np.abs(steps.next_obs[steps.terminated][:, 2]).min() > 0.2
    assert np.abs(steps.obs[1:][steps.done[:-1]]).max() <= 0.05
    first, second = rljax.train(Watcher(), "envpool:CartPole-v1", 300, [0, 1]).runs
    assert first.params != second.params
    frames = record(make("envpool:Pong-v5")).obs
    assert (frames[0] == frames[0, ..., -1:]).all()
    assert make("envpool:Pong-v5").evaluation_patience == 4500


def test_numbers_in_info_become_metrics_that_resume_exactly(tmp_path):
    options = {"num_logs": 4, "num_evals": 2, "eval_episodes": 100, "out": tmp_path, "resume": True}
    with pytest.raises(StopError):
        rljax.train(Watcher(), from_gymnasium(Dice), 6000, callback=stop_after(1), **options)
    result = rljax.train(Watcher(), from_gymnasium(Dice), 6000, **options)
    metrics = result.metrics
    assert [*metrics][-6:] == [
        "_x",
        "eval__x",
        "eval_is_success",
        "eval_step",
        "info_step",
        "is_success",
    ]
    assert (metrics["info_step"] == 7).all()
    assert ((metrics["is_success"] > 0.1) & (metrics["is_success"] < 0.4)).all()
    assert np.isfinite(metrics["eval_is_success"]).tolist() == [False, True, False, True]
    assert_same_results(rljax.load(tmp_path, policies=False).__replace__(runs=result.runs), result)
    assert_same_results(
        result,
        rljax.train(
            Watcher(), from_gymnasium(Dice), 6000, **options | {"out": None, "resume": False}
        ),
    )


@pytest.mark.parametrize("parallel", ["none", "processes"])
def test_an_environment_that_repeats_itself_depends_on_neither_evaluations_nor_resuming(
    parallel, tmp_path
):
    env, options = (
        from_gymnasium(Dice).replace(parallel=parallel),
        {"out": tmp_path, "resume": True},
    )
    with pytest.raises(StopError):
        rljax.train(Watcher(), env, 600, callback=stop_after(3), **options)
    with warnings.catch_warnings(action="error", category=UserWarning):
        resumed = rljax.train(Watcher(), env, 600, **options)
    assert_same_runs(
        resumed.runs, rljax.train(Watcher(), from_gymnasium(Dice), 600, num_evals=1).runs
    )


class Rising(DQN):
    """Logs how many stored steps run on into another episode."""

    def update(self, key, context, state, rollout):
        state, _ = super().update(key, context, state, rollout)
        steps, is_stored = state.replay.ring.data, jnp.arange(1, 200) < state.replay.ring.rows
        jumps = (steps.next_obs[:-1] != steps.obs[1:]).any(-1) & ~steps.done[:-1]
        return state, {
            "seams": (jumps & is_stored[:, None]).sum(),
            "episode": rollout.obs[..., 0].min(),
        }


def test_lost_episodes_start_again_with_a_notice_and_leave_no_seam_in_replay(tmp_path):
    agent, env = Rising(**SMALL, num_envs=2), from_gymnasium(Walk)
    options = {"out": tmp_path, "resume": True, "num_logs": 10, "eval_episodes": 2}
    with pytest.raises(StopError):
        rljax.train(agent, env, 400, callback=stop_after(5), **options)
    before = rljax.load(tmp_path, policies=False).metrics
    assert (np.diff(before["episode"]) > 0).all()  # Evaluations have not sent the walk back.
    with pytest.warns(UserWarning, match="episodes that were under way start again"):
        metrics = rljax.train(agent, env, 400, **options).metrics
    assert not metrics["seams"].any()
    np.testing.assert_array_equal(metrics["episode_return"], metrics["episode_length"])
    np.testing.assert_equal({name: x[:5] for name, x in metrics.items()}, before)


class OneClient(Dice):
    """Its episode lives in a backend that only one instance may be connected to."""

    backend = threading.Lock()

    def __init__(self):
        if not self.backend.acquire(blocking=False):
            raise ConnectionError("the simulator is busy")
        self.connection = self.backend

    def close(self):
        self.backend.release()


def test_one_instance_is_enough_for_one_environment():
    agent = Watcher(num_envs=1)
    expected = rljax.train(agent, from_gymnasium(Dice), 200, [0, 1]).runs
    assert_same_runs(rljax.train(agent, from_gymnasium(OneClient), 200).runs, expected[:1])
    in_turn = from_gymnasium(OneClient).replace(max_instances=1)
    assert_same_runs(rljax.train(agent, in_turn, 200, [0, 1]).runs, expected)
    with OneClient() as own:
        assert_same_runs(rljax.train(agent, from_gymnasium(own), 200).runs, expected[:1])
        with refused("it cannot be copied"):
            rljax.train(Watcher(), from_gymnasium(own), 200)
        assert OneClient.backend.locked()  # It is the user's to close.
    with refused("If only one can be open, set num_envs=1"):
        rljax.train(Watcher(), from_gymnasium(OneClient), 200)


def test_changed_physics_reach_every_copy():
    robot = gymnasium.make("InvertedPendulum-v5")
    robot.unwrapped.model.opt.gravity[2] = 500  # The pole hangs upwards, so it seldom falls.
    assert record(from_gymnasium(robot)).terminated.sum(0).max() < 5
    assert record(make("gymnasium:InvertedPendulum-v5")).terminated.sum(0).min() > 5


def test_a_vectors_changed_physics_reach_its_instances():
    floating = gymnasium.make_vec("CartPole-v1", 3)
    floating.unwrapped.gravity = 50.0
    assert from_gymnasium(floating).make_instance().unwrapped.gravity == 50


def test_a_copied_wrappers_lambda_reads_the_copy():
    walk = Walk()
    steps = record(from_gymnasium(wrappers.TransformReward(walk, lambda _: walk.time)))
    np.testing.assert_array_equal(steps.reward, steps.next_obs[..., 1])


class LongWalk(Walk):
    def reset(self, seed=None, options=None):
        answer, self.length = super().reset(seed=seed), 70
        return answer


def test_evaluations_that_would_cut_every_episode_short_are_skipped():
    env = from_gymnasium(LongWalk)
    metrics = rljax.train(Watcher(num_envs=1), env, 400, num_evals=10, eval_episodes=1).metrics
    assert metrics["episodes"][-1] == 5  # Forty steps lie between two evaluations.
    assert metrics["step"][metrics["eval_return"] == 70].tolist() == [40, 80, 160, 240, 320, 400]


class Board(Walk):
    """Which move is legal is luck that no seed repeats."""

    walks = False

    def reset(self, seed=None, options=None):
        return super().reset(seed=seed)[0] * 0, self.allow(0)

    def step(self, action):
        assert action == self.legal
        return np.zeros(3), 1.0, False, False, self.allow(os.urandom(1)[0] % 2)

    def allow(self, action):
        self.legal = action
        return {"action_mask": np.arange(2) == action}


def test_restoring_an_episode_takes_no_forbidden_action():
    env = from_gymnasium(Board).replace(max_steps=60)
    assert rljax.train(DQN(**SMALL, num_envs=2), env, 400, eval_episodes=1).eval_returns == 60


def normalized_cartpole():
    return wrappers.NormalizeObservation(gymnasium.make("CartPole-v1"))


def test_a_normalising_wrapper_holds_in_evaluation_and_in_a_saved_run(tmp_path, shipped_compiling):
    env, agent = from_gymnasium(normalized_cartpole), PPO()
    options = {"num_evals": 2, "eval_episodes": 8}
    result = rljax.train(agent, env, 40_000, [70], out=tmp_path, keep_every=2048, **options)
    assert result.eval_returns.min() > 400
    run = rljax.load(tmp_path, env=env).runs[0]
    assert rljax.evaluate(run.agent, run.env, run.params, jax.random.key(0), 2).mean() > 400
    assert 0.01 < run.env.make_instance().obs_rms.var[2] ** 0.5 < 0.1  # The pole's angle.
    early = json.loads(run.at(2048).env.statistics)["obs_rms"][2]
    assert early < json.loads(run.env.statistics)["obs_rms"][2] / 10
    short = functools.partial(rljax.train, agent, env, 2000, **options)
    for source in tmp_path, run:
        warm = short(init_from=source).runs[0]
        assert json.loads(warm.env.statistics)["obs_rms"][2] > 10 * early
    assert_same_runs(short(seeds=[0, 1]).runs[1:], short(seeds=[1]).runs)


class Fragile(Walk):
    action_space = spaces.Box(-1, 1, (1,))

    def step(self, action):
        assert np.isfinite(action).all()
        return super().step(action)


class Breaking(Watcher):
    lasts: int = rljax.setting(0, "Steps before its actions are NaN.")

    def act(self, key, context, params, memory, obs):
        return jnp.where(
            context.training & (context.steps > self.lasts), jnp.nan, jnp.zeros(1)
        ), None


@pytest.mark.parametrize("width", [None, 2])
def test_a_nan_action_ends_its_own_run_and_is_blamed(width):
    sweep = {"lasts": [100, 1000]}
    broken, sound = rljax.train(
        Breaking(), from_gymnasium(Fragile), 600, sweep=sweep, vmap_width=width
    ).runs
    assert (broken.status, broken.cause) == (
        "diverged",
        "the agent's action was NaN, infinite or forbidden",
    )
    assert (sound.status, sound.steps) == ("finished", 600)


class Waiting(Walk):
    """Sleeps in each step, and shows the most instances that have been in a step at once."""

    inside, most = set(), 0

    def step(self, action):
        self.inside.add(self)
        time.sleep(0.001)
        Waiting.most = max(self.most, len(self.inside))
        self.inside.remove(self)
        return super().step(action)


class Computing(Walk):
    def step(self, action):
        until = time.thread_time() + 0.001
        while time.thread_time() < until:
            pass
        return super().step(action)[0], float(os.getpid()), False, False, {}


@pytest.mark.skipif(os.process_cpu_count() < 2, reason="needs two cores")
def test_slow_environments_step_at_the_same_time():
    rljax.train(Recorder(num_envs=8), from_gymnasium(Waiting), 480, num_evals=1, eval_episodes=1)
    assert Waiting.most >= 4
    Waiting.most = 0
    rljax.train(
        Watcher(num_envs=1), from_gymnasium(Waiting), 300, [0, 1], num_evals=1, eval_episodes=1
    )
    assert Waiting.most == 2
    assert len({*record(from_gymnasium(Computing)).reward[0].tolist()} - {os.getpid()}) >= 2


def test_a_fault_in_a_process_is_named():
    class Faulty(Walk):
        def step(self, action):
            raise KeyError("lost")

    with refused("Faulty raised KeyError: 'lost'"):
        rljax.train(Watcher(), from_gymnasium(Faulty).replace(parallel="processes"), 10)
