"""No agent's learning depends on the units of its observations and rewards, or on their bounds."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax
from rljax import agents, envs
from rljax.parts.normalizers import Moments, RewardSize
from rljax.reporting import plots
from rljax.running.sweep.fitting import fitted
from rljax.spaces import Box, Discrete
from tests.helpers import SMALL, SMALL_PQN, refused

pytestmark = pytest.mark.usefixtures("rough_compiling")
HUGE = float(np.finfo(np.float32).max)
REPLAY = {"hidden": (16,), "batch_size": 32, "buffer_size": 1000, "learning_starts": 100}


class Thermostat(rljax.envs.TimedEnvironment):
    """Shows a number from 20 to 80, and pays for saying whether it is over 50."""

    scale: float = rljax.setting(1.0, "Multiplies observations.")
    pay: float = rljax.setting(1.0, "The reward.")
    observation_space, action_space = Box(-HUGE, HUGE, (1,)), Discrete(2)

    def start(self, key):
        return jax.random.uniform(key, (1,), minval=20, maxval=80)

    def observe(self, world):
        return self.scale * world

    def move(self, key, world, action):
        return world, self.pay * (jnp.ravel(action > 0) == (world > 50))[0], True


class Dial(Thermostat):
    action_space = Box(-1, 1, (1,))


@pytest.mark.parametrize(
    ("agent", "env"),
    [
        (agents.DQN(**SMALL), Thermostat()),
        (agents.DQN(**SMALL, head="categorical", num_atoms=11), Thermostat()),
        (agents.PQN(**SMALL_PQN, learning_rate=0.01), Thermostat()),
        (agents.PPO(hidden=(), rollout_length=8, learning_rate=0.02), Thermostat()),
        (agents.SAC(**REPLAY, num_envs=4, updates_per_step=0.25), Dial()),
    ],
    ids=["DQN", "C51", "PQN", "PPO", "SAC"],
)
def test_a_deep_agent_learns_in_any_units_and_reports_in_them(agent, env):
    sweep = [{"scale": 1e-6, "pay": 1e3}, {"scale": 1e3, "pay": 1e-3}]
    result = rljax.train(agent, env, 4000, sweep=sweep, num_evals=1, num_logs=4, eval_episodes=200)
    assert (result.eval_returns / [1e3, 1e-3] > 0.9).all()
    if "q_value" in result.metrics:
        np.testing.assert_allclose(result.metrics["q_value"][-2:] / [1e3, 1e-3], 0.8, atol=0.25)


@pytest.mark.parametrize("scale", [1.0, 1e-6])
def test_features_measure_observations_whose_bounds_say_nothing(scale, tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "save", lambda *_: None)
    agent, env = agents.QLearning(features="tiles"), Thermostat(scale=scale)
    options = {"num_evals": 1, "eval_episodes": 200, "out": tmp_path, "resume": True}
    assert rljax.train(agent, env, 4000, **options).eval_returns > 0.95
    rljax.train(agent, env, 4000, **options)
    (run,) = rljax.load(tmp_path, env=env).runs
    q = run.agent.q_values(env, run.params, scale * np.float32([[30], [70]]))
    np.testing.assert_allclose(q, np.eye(2), atol=0.15)


def test_scales_that_do_not_fit_are_refused():
    with refused("must be auto, bounds or 1 pairs of CENTRE:WIDTH"):
        rljax.train(
            agents.QLearning(features="tiles", observation_scales="1:2,3:4"), Thermostat(), 1
        )


def test_the_rewards_size_leaves_out_zeros_and_is_exact_for_ones():
    assert RewardSize.empty().add(jnp.zeros(3)).mean_square == 1
    assert RewardSize.empty().add(jnp.float32([0, 3e-9])).add(
        jnp.float32([-4e-9])
    ).mean_square == pytest.approx(12.5e-18)
    assert RewardSize.empty().add(jnp.float32([1, 0, -1])).add(jnp.ones(5)).mean_square == 1


def test_an_image_loses_its_background_and_keeps_its_contrasts():
    images = jnp.float32([[7, 0, 100], [7, 2, 106]]).reshape(2, 1, 3, 1)
    normalized = Moments.empty((1, 3, 1)).add(images).normalize_freely(images[1])
    np.testing.assert_allclose(normalized.ravel(), np.array([0, 1, 3]) / (10 / 3) ** 0.5, rtol=1e-5)


def test_the_precision_is_chosen_once_and_kept_on_resuming(tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "save", lambda *_: None)
    problem, options = (
        (agents.PPO(hidden=(32, 32)), "Probe/Match"),
        {"out": tmp_path, "resume": True},
    )
    with monkeypatch.context() as patch:
        patch.setattr("rljax.running.sweep.fitting.is_faster_in_bfloat16", lambda *_: True)
        rljax.train(*problem, 1024, **options)
        assert fitted(agents.DQN(hidden=(256, 256)), envs.CartPole(), ()).precision == "float32"
    (run,) = rljax.train(*problem, 12_800, **options).runs
    assert (run.agent.precision, run.eval_return) == ("bfloat16", 1)
    assert {x.dtype for x in jax.tree.leaves(run.params)} == {np.dtype("float32")}
