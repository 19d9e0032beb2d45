"""Making runs longer, starting from others, keeping parameters, stopping, and evaluating."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax
from rljax.agents import A2C, DQN, SAC, QLearning
from rljax.cli import play
from rljax.reporting import plots
from tests.helpers import (
    SMALL_DQN,
    Coin,
    StopError,
    Tally,
    assert_same_results,
    assert_same_runs,
    contents,
    refused,
    stop_after,
)

pytestmark = pytest.mark.usefixtures("rough_compiling")


@pytest.fixture(autouse=True)
def without_pictures(monkeypatch):
    monkeypatch.setattr(plots, "save", lambda *_: None)


def coins(steps, **options):
    return rljax.train(
        Coin(), "CartPole", steps, range(3), **{"num_logs": 10, "num_evals": 2} | options
    )


@pytest.mark.parametrize("env", ["CartPole-v1", "gymnasium:CartPole-v1"])
def test_without_schedules_a_run_made_longer_equals_a_long_one(env, tmp_path):
    agent = SMALL_DQN.replace(learning_rate_decay=0, epsilon_start=0.3, epsilon_fraction=0)
    options = {"out": tmp_path, "resume": True, "eval_episodes": 2, "num_logs": 10}
    short = rljax.train(agent, env, 500, **options)
    longer = rljax.train(agent, env, 1000, **options)
    assert_same_runs(longer.runs, rljax.train(agent, env, 1000, eval_episodes=2).runs)
    np.testing.assert_equal({name: x[:10] for name, x in longer.metrics.items()}, short.metrics)
    assert longer.metrics["step"][10:].tolist() == [600, 700, 800, 900, 1000]
    assert_same_results(rljax.load(tmp_path), longer)
    assert [path.name for path in tmp_path.glob("state-*")] == ["state-0-1000-0.npz"]


@pytest.mark.parametrize("chunks", [1, 3, 99])
def test_waves_are_made_longer_wherever_they_were_stopped(chunks, tmp_path):
    def coins(steps, **options):
        return rljax.train(
            Coin(num_envs=100), "CartPole", steps, range(3), num_evals=2, num_logs=10, **options
        )

    options = {"out": tmp_path, "resume": True, "max_memory_gb": 8e-6, "checkpoint_seconds": 0}
    for steps in 1000, 2000:
        try:
            coins(steps, callback=stop_after(chunks), **options)
        except StopError:
            assert rljax.load(tmp_path, Coin).runs[2].status == "interrupted"
    result = coins(4000, **options)
    assert_same_runs(result.runs, coins(4000).runs)
    assert_same_results(rljax.load(tmp_path, Coin), result, in_order=False)
    assert len(list(tmp_path.glob("state-*"))) == 3
    assert json.loads((tmp_path / "config.json").read_text())["earlier_total_steps"] == [1000, 2000]


def test_schedules_stretch_and_the_script_says_so(tmp_path, capsys, monkeypatch):
    class Clock(Coin):
        def update(self, key, context, state, rollout):
            return state, {"progress": context.progress}

    monkeypatch.chdir(tmp_path)
    rljax.cli.main(Clock, argv=["", "--total_steps=4"])
    metrics = rljax.cli.main(Clock, argv=["", "--total_steps=8", "--resume"]).metrics
    assert metrics["progress"].tolist() == [0.5, 1, 0.75, 1]
    assert "Schedules now stretch" in capsys.readouterr().out


def test_a_run_is_not_made_shorter_or_longer_without_its_state(tmp_path):
    coins(100, out=tmp_path, keep_state=False)
    before = contents(tmp_path)
    with refused("total_steps was 100, and is now 50"):
        coins(50, out=tmp_path, resume=True)
    with refused("cannot be made longer; start new runs from their parameters with init_from"):
        coins(200, out=tmp_path, resume=True)
    assert contents(tmp_path) == before


def test_runs_start_from_saved_parameters_even_after_the_source_is_gone(tmp_path):
    class Still(Coin):
        def update(self, key, context, state, rollout):
            return state, {}

    source = coins(100, out=tmp_path / "source")
    expected = [run.params for run in source.runs]

    def start(init_from, seeds, **options):
        result = rljax.train(Still(), "CartPole", 10, seeds, init_from=init_from, **options)
        return [run.params for run in result.runs]

    assert start(source.runs[1], [7, 8]) == [expected[1]] * 2
    assert start(source, [7, 8, 9], vmap_width=2) == expected
    assert start(tmp_path / "source", [2, 0]) == [expected[2], expected[0]]
    with refused("init_from has 3 runs, and none or several of them have the seed 7"):
        start(tmp_path / "source", [7])
    options = {"out": tmp_path / "new", "resume": True, "max_memory_gb": 4e-7}
    with pytest.raises(StopError):
        start(tmp_path / "source", range(3), callback=stop_after(1), **options)
    (tmp_path / "source" / "checkpoint.npz").unlink()
    assert start(None, range(3), **options) == expected


def test_a_target_network_starts_from_them_too_and_a_misfit_is_named(tmp_path):
    class Watched(DQN):
        def update(self, key, context, state, rollout):
            gaps = jax.tree.map(lambda a, b: abs(a - b).sum(), state.params, state.target_params)
            return state, {"gap": sum(jax.tree.leaves(gaps))}

    rljax.train(SMALL_DQN, "CartPole-v1", 200, out=tmp_path)
    result = rljax.train(Watched(hidden=(16,)), "CartPole-v1", 10, [5], init_from=tmp_path)
    assert result.metrics["gap"] == 0
    jax.tree.map(
        np.testing.assert_array_equal, result.runs[0].params, rljax.load(tmp_path).runs[0].params
    )
    for changes, message in [
        ({"hidden": (8,)}, "its params/head/kernel_0 is [16, 2], and this agent needs [8, 2]"),
        ({"hidden": (16, 16)}, "it lacks params/layers/bias_1"),
        ({"normalize_observations": False}, "which has no observations/count"),
        ({"activation": "tanh"}, "trained with activation=relu, and not tanh"),
    ]:
        with refused(message):
            rljax.train(SMALL_DQN.replace(**changes), "CartPole-v1", 10, init_from=tmp_path)


class Peaking(Coin):
    """Its parameter counts the steps, and it plays well only for a while."""

    def init(self, key, context):
        return Tally(jnp.float32(0))

    def act(self, key, context, params, memory, obs):
        return jnp.int32((obs[2] + obs[3] > 0) & (params == 40)), None

    def update(self, key, context, state, rollout):
        return Tally(jnp.float32(context.steps)), {}


def test_the_best_and_periodic_parameters_are_kept_and_never_the_final_score(tmp_path, capsys):
    options = {"keep_best": True, "keep_every": 30, "out": tmp_path, "resume": True, "num_evals": 5}
    with pytest.raises(StopError):
        rljax.train(Peaking(), "CartPole-v1", 100, callback=stop_after(4), **options)
    for result in (
        rljax.train(Peaking(), "CartPole-v1", 100, **options),
        rljax.load(tmp_path, Peaking),
    ):
        (run,) = result.runs
        assert run.kept == {30: 30, 60: 60, 90: 90, "best": 40}
        assert run.eval_return < 20 < np.nanmax(result.metrics["eval_return"])
        assert (run.at("best").params, run.at("best").eval_return) == (40, None)
    with refused("no parameters were kept for 50"):
        run.at(50)
    flags = [f"--agent={__name__}:Peaking", "--params=best", "--max_steps=2"]
    assert play.main(["", str(tmp_path), *flags]).mean() > 100


@pytest.mark.parametrize("saves", [False, True])
def test_a_callback_reads_the_parameters_and_stops(saves, tmp_path):
    seen, reports, options = [], [], {"out": tmp_path, "resume": True} if saves else {}

    def watch(report):
        seen.append(report.params[0])
        if report.steps >= 30:
            report.stop()

    (run,) = rljax.train(Peaking(), "CartPole-v1", 100, callback=watch, **options).runs
    assert (seen, run.status, run.steps, run.params) == ([10, 20, 30], "interrupted", 30, 30)
    rljax.train(Peaking(), "CartPole-v1", 100, callback=reports.append, **options)
    assert (reports[0].steps, reports[-1].params) == (40 if saves else 10, {0: 100})
    with refused("must be read within the callback"):
        reports[0].params  # noqa: B018


def test_evaluation_is_stochastic_or_has_an_epsilon_on_request():
    def score(agent, **options):
        return rljax.train(agent, "Probe/Match", 5000, eval_episodes=2000, **options).eval_returns

    greedy = score(agent := A2C(hidden=(), learning_rate=0.01))
    assert greedy == 1
    assert 0.1 < score(agent, eval_stochastic=True) < 0.9
    assert score(agent, eval_epsilon=0.1) < 0.99
    with refused("QLearning has no stochastic policy"):
        rljax.train(QLearning(), "Rooms", 10, eval_stochastic=True)


def test_an_evaluations_random_actions_keep_to_the_mask_and_sac_draws():
    class Masked(type(rljax.envs.make("Probe/Match"))):
        def action_mask(self, obs):
            return jnp.array([True, False])

        def move(self, key, world, action):
            return world, action, True

    key = jax.random.key(0)
    assert rljax.evaluate(Coin(), Masked(), None, key, 100, epsilon=1.0).sum() == 0
    assert rljax.evaluate(Coin(), Masked(), None, key, 2000, epsilon=0.5).mean() == pytest.approx(
        0.25, abs=0.04
    )
    agent, env = SAC(hidden=(2,)), rljax.envs.make("Pendulum", max_steps=2)
    returns = [
        rljax.evaluate(agent, env, agent.init_params(key, env), key, 2, stochastic=x)
        for x in (False, True)
    ]
    assert (returns[0] != returns[1]).all()


def test_a_sweep_may_be_a_list(tmp_path):
    listed = [{"growth": 0.1, "env.gravity": 5.0}, {"tag": "b"}, {"growth": 0.1}]
    result = coins(100, sweep=listed, out=tmp_path / "python")
    assert [tuple(runs[0].hyperparameters.values()) for runs in result.by_variant()] == [
        (0.1, 5, "plain"),
        (0.5, 9.8, "b"),
        (0.1, 9.8, "plain"),
    ]
    assert_same_runs(result.runs[6:], coins(100, sweep={"growth": [0.1]}).runs)
    assert_same_results(rljax.load(tmp_path / "python", Coin), result)
    flags = ["", "--total_steps=100", "--num_seeds=3", f"--out={tmp_path / 'script'}"]
    variants = ["--variant=growth=0.1,env.gravity=5", "--variant=tag=b", "--variant=growth=0.1"]
    assert_same_runs(rljax.cli.main(Coin, argv=[*flags, *variants]).runs, result.runs)
    assert_same_runs(rljax.cli.main(Coin, argv=[*flags, "--resume"]).runs, result.runs)
    with refused("sweep has 0.1 twice"):
        coins(100, sweep=[{"growth": 0.1}] * 2)


def test_results_and_comparisons_display_themselves(tmp_path, capsys):
    result = coins(100, sweep={"tag": ["<b>"]}, progress=True, out=tmp_path)
    assert "100%" in capsys.readouterr().out
    assert "<td>&lt;b&gt;</td><td>2</td><td>finished</td>" in result._repr_html_()
    assert result.plot()._repr_png_().startswith(b"\x89PNG")
    other = coins(100)
    assert not capsys.readouterr().out
    by_result, by_folder = (rljax.compare({"a": x, "b": other}) for x in (result, tmp_path))
    assert by_result._repr_html_() == by_folder._repr_html_()
    assert "P(beats a)" in by_result._repr_html_()
    assert len(rljax.compare(result).cells) == 1
