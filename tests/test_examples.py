import runpy
import sys
from pathlib import Path

import jax
import numpy as np
import optax
import pytest

import rljax
from rljax.reporting import plots
from tests.envs.recording import Recorder
from tests.helpers import SMALL, StopError, assert_same_results, stop_after

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plots, "save", lambda *_, **__: None)  # Other tests look at the pictures.


def names(example):
    return runpy.run_path(str(EXAMPLES / f"{example}.py"))


def run_script(monkeypatch, example, *flags):
    monkeypatch.setattr(sys, "argv", [example, *flags])
    return runpy.run_path(str(EXAMPLES / f"{example}.py"), run_name="__main__")


def trained(monkeypatch, example, name, *flags):
    """Runs a script on two seeds that its settings were not tuned on."""
    common = "--seed=5000", "--num_seeds=2", "--num_evals=1", "--eval_episodes=8", "--num_logs=10"
    kind = run_script(monkeypatch, example, "--out=run", *common, *flags)[name]
    return rljax.load("run", kind)


def test_the_losses_find_the_corridor_s_values_in_another_loop():
    np.testing.assert_allclose(names("own_loop")["main"]().max(1), 0.9 ** np.r_[5:-1:-1], 1e-3)


def test_a_short_agent_gets_flags_sweeps_and_resuming(monkeypatch):
    assert len((EXAMPLES / "new_agent.py").read_text().splitlines()) < 60
    for flags in ["--gamma=1", "--sweep=actor_rate=0,0.1", "--num_evals=1"], ["--resume"]:
        kind = run_script(monkeypatch, "new_agent", "--out=run", *flags)["ActorCritic"]
    idle, learned = rljax.load("run", kind).eval_returns
    assert (idle, learned > -25) == (-1000, True)


def test_a_new_loss_is_what_the_agent_descends(monkeypatch):
    flags = "--env=Probe/Match", "--sweep=optimism=0,0.5", "--total_steps=5000", "--out=run"
    kind = run_script(monkeypatch, "new_loss", *flags, "--hidden=8")["ExpectileDQN"]
    runs = rljax.load("run", kind).runs
    gloomy, fair = (r.agent.q_values(r.env, r.params, np.ones((1, 1)))[0, 1] for r in runs)
    assert gloomy < 0.5
    assert fair == pytest.approx(1, abs=0.05)


def test_an_own_network_learns_an_own_environment(tmp_path):
    assert names("own_env_and_network")["main"]().eval_returns.tolist() == [1, 1]
    assert (tmp_path / "runs/catch.gif").exists()


def test_the_meta_gradient_improves_the_step_size():
    (first_rate, first_error), *_, (rate, error) = names("meta_gradient")["main"]()
    assert rate > 10 * first_rate
    assert error < first_error / 10


def test_munchausen_dqn_balances_the_pole(monkeypatch):
    result = trained(monkeypatch, "munchausen_dqn", "MunchausenDQN")
    assert result.eval_returns.mean() > 400


def test_munchausen_s_bonus_widens_the_gap_between_actions(monkeypatch):
    flags = "--env=Probe/Match", "--sweep=bonus_weight=0,0.9", "--total_steps=10000", "--hidden=8"
    for run in trained(monkeypatch, "munchausen_dqn", "MunchausenDQN", *flags).runs:
        # The wrong action's τ log π is about −2, which is clipped to −1.
        expected = [-1 - run.agent.bonus_weight, 1]
        q = run.agent.q_values(run.env, run.params, np.ones((1, 1)))[0]
        np.testing.assert_allclose(q, expected, atol=0.05)


def test_rnd_finds_a_reward_that_ppo_misses(monkeypatch):
    flags = "--env_param=max_steps=20", "--sweep=bonus_weight=0,0.01", "--hidden=32"
    result = trained(monkeypatch, "rnd_ppo", "RND", *flags, "--total_steps=60000")
    assert result.eval_returns.tolist() == [0, 0, 1, 1]


def test_rnd_s_bonus_falls_only_where_the_agent_has_been():
    agent, env = names("rnd_ppo")["RND"](hidden=()), rljax.envs.RandomWalk(size=21, max_steps=3)
    start = rljax.init(agent, env, 5000, 10_000)
    end, _ = jax.jit(rljax.advance)(agent, env, start, 15)
    before, after = (agent.novelty(env, x.agent.params, np.arange(21)) for x in (start, end))
    is_in_reach = abs(np.arange(21) - 10) <= 3
    assert after[is_in_reach].max() < before.min() / 20
    assert after[~is_in_reach].min() > before.min() / 2
    jax.tree.map(np.testing.assert_array_equal, *(x.agent.params["random"] for x in (start, end)))


@pytest.mark.usefixtures("rough_compiling")
def test_an_agent_with_extra_parameters_resumes_exactly():
    problem = names("rnd_ppo")["RND"](hidden=(8,), num_envs=4), "CartPole", 10_000
    with pytest.raises(StopError):
        rljax.train(*problem, out="run", checkpoint_seconds=0, callback=stop_after(1))
    assert 0 < rljax.load("run", problem[0]).runs[0].steps < 10_000
    assert_same_results(rljax.train(*problem, out="run", resume=True), rljax.train(*problem))


def test_an_auxiliary_loss_falls_and_trains_the_features(monkeypatch):
    flags = "--env=DynaMaze", "--gamma=0.9", "--total_steps=20000"
    result = trained(monkeypatch, "auxiliary_loss", "PredictiveDQN", *flags)
    errors = result.curve("prediction_loss")[1]
    assert result.eval_returns.tolist() == [1, 1]
    assert (errors[:, -1] < errors[:, 0] / 5).all()

    agent, env, params = (getattr(result.runs[0], name) for name in ("agent", "env", "params"))
    state, ones = np.arange(4), np.ones(4)
    batch = rljax.replay.Batch(state, state, ones, ones, state + 1, ones, state)

    def error(online):
        return agent.batch_loss(jax.random.key(0), env, online, params, batch)[1]["prediction_loss"]

    grads = jax.jit(jax.grad(error))(params)["params"]
    assert optax.tree.norm(grads["layers"]) > 0 == optax.tree.norm(grads["head"])


def test_dqn_relearns_after_each_reset(monkeypatch):
    result = trained(monkeypatch, "periodic_resets", "ResettingDQN")
    returns = result.curve("episode_return")[1].mean(0)  # A row for every 10,000 steps.
    assert returns[6] < returns[5] / 3
    assert result.eval_returns.mean() > 300


def test_a_reset_renews_the_weights_and_the_optimizer_and_keeps_the_replay():
    agent, env = names("periodic_resets")["ResettingDQN"](**SMALL), rljax.envs.make("CartPole")

    @jax.jit
    def after_300_steps(period):
        tuned = agent.replace(reset_period=period)
        return rljax.advance(tuned, env, rljax.init(tuned, env, 5000, 1000), 30)[0].agent

    reset, kept = after_300_steps(300), after_300_steps(400)
    assert optax.tree.norm(reset.opt_state) == 0 < optax.tree.norm(kept.opt_state)
    weights = reset.params["params"], kept.params["params"]
    assert jax.tree.all(jax.tree.map(lambda a, b: (a != b).all(), *weights))
    jax.tree.map(np.testing.assert_array_equal, reset.replay, kept.replay)


def test_a_kl_penalty_learns_and_holds_the_policy_back(monkeypatch):
    result = trained(monkeypatch, "kl_penalty_ppo", "PenaltyPPO", "--sweep=kl_weight=0.3,3")
    weak, strong = result.curve("kl")[1].reshape(2, -1).mean(1)
    assert strong < weak / 3
    assert result.eval_returns[2:].mean() > 400


def test_a_jumanji_environment_is_valid_and_is_learned():
    from examples.jumanji_knapsack import Knapsack

    rljax.envs.check(Knapsack())
    options = {"eval_episodes": 1000, "num_evals": 1}
    chance = rljax.train(Recorder(), Knapsack(), 1, **options).eval_returns
    agent = rljax.agents.PPO(hidden=(), learning_rate=0.02)
    assert rljax.train(agent, Knapsack(), 50_000, **options).eval_returns > 1.25 * chance
