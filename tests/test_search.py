import csv

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rljax
from rljax.reporting import plots
from rljax.searching import space
from tests.helpers import Coin, StopError, Tally, assert_same_runs, refused, stop_after

pytestmark = pytest.mark.usefixtures("rough_compiling")
SPACE = {"rate": "log:1e-4:1", "growth": "0:1"}


class Payout(rljax.envs.TimedEnvironment):
    observation_space, action_space = rljax.spaces.Discrete(1), rljax.spaces.Box(-99, 99, ())
    bonus: float = rljax.setting(0.0, "Added to the reward.")

    def start(self, key):
        return jnp.int32(0)

    def move(self, key, world, action):
        return world, action + self.bonus, True


class Tuned(Coin):
    """It scores 0 at a rate of 0.01 and a growth of 0.7, give or take the luck of its seed."""

    rate: float = rljax.setting(1.0, "A rate.", rljax.settings.POSITIVE)
    luck: float = rljax.setting(0.0, "The deviation of that luck.")

    def init(self, key, context):
        return Tally(
            self.luck * jax.random.normal(jax.random.fold_in(key, (1e6 * self.growth).astype(int)))
        )

    def act(self, key, context, params, memory, obs):
        score = params - (jnp.log10(self.rate) + 2) ** 2 - 10 * (self.growth - 0.7) ** 2
        return jnp.where(self.rate > 0.5, jnp.nan, score), None

    def update(self, key, context, state, rollout):
        return state, {}


def test_a_search_finds_the_peak_and_compiles_for_no_number(compilations):
    found = rljax.search(Tuned(), Payout(), 100, SPACE, num_trials=128)
    assert found.best["growth"] == pytest.approx(0.7, abs=0.06)
    assert 0.005 < found.best["rate"] < 0.02
    assert (found.agent.rate, found.score) == (found.best["rate"], pytest.approx(0, abs=0.06))
    assert np.bincount([len(trial.scores) for trial in found.trials]).tolist() == [0, 96, 26, 6]
    assert len(compilations) <= 12  # Four programs, for each number of rows of metrics.
    assert "fresh seeds" in found._repr_html_()


def test_trials_that_are_evaluated_at_other_steps_are_compared():
    wanted = {"num_envs": [3, 7], "growth": "0:1"}
    found = rljax.search(Tuned(rate=0.01), Payout(), 100, wanted, num_trials=8)
    assert all(trial.merit == pytest.approx(trial.scores[-1]) for trial in found.trials)
    with refused("init_from must be one run"):
        rljax.search(Tuned(), Payout(), 100, wanted, init_from=found.result)


def test_the_reported_score_is_free_of_the_winners_luck():
    agent = Tuned(rate=0.01, luck=1.0)
    found = rljax.search(agent, Payout(), 100, {"growth": "0.69:0.71"}, num_seeds=200)
    assert max(trial.scores[0] for trial in found.trials) > 1.5
    assert abs(found.score) < 0.2
    assert min(run.seed for run in found.result.runs) == 6


def test_a_script_resumes_its_search_and_writes_flags_that_repeat_the_best(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plots, "learning_curves", lambda *_: plots.new_figure()[0])

    def main(*flags, **options):
        presets = {"*": {"luck": 0.1}}
        return rljax.cli.main(
            Tuned, presets, env=f"{__name__}:Payout", argv=["", *flags], **options
        )

    flags = [
        "--search=rate=log:1e-4:1",
        "--search=env.bonus=0,1",
        "--num_trials=8",
        "--total_steps=100",
        "--resume",
    ]
    with pytest.raises(StopError):
        main(*flags, callback=stop_after(15))
    result, (folder,) = main(*flags), (tmp_path / "runs").iterdir()
    assert "stage_1, in which every run is already over" in capsys.readouterr().out
    assert (folder / "search.png").stat().st_size > 5000
    rows = list(csv.DictReader((folder / "trials.csv").read_text().splitlines()))
    assert (len(rows), sum(bool(row["stage_3"]) for row in rows)) == (8, 2)
    again = main(f"--flagfile={folder / 'best.flags'}", "--seed=6", "--num_seeds=8")
    assert again.runs[0].env.bonus == 1
    assert_same_runs(again.runs, result.runs)
    with pytest.raises(SystemExit):
        main(*flags, f"--out={folder}", "--num_trials=9")
    assert "num_trials was 8, and is now 9" in capsys.readouterr().err


def test_draws_are_even_and_a_shape_takes_few_values():
    wanted = {
        "learning_rate": "log:1e-4:1",
        "batch_size": "log:16:128",
        "hidden": "8,8x8",
        "gamma": "0.99:0.9999",
    }
    trials = space.draw(space.parse(rljax.agents.DQN(), Payout(), wanted), 64, seed=0)
    decades = np.floor(np.log10([trial["learning_rate"] for trial in trials])).astype(int)
    assert np.bincount(decades + 4).tolist() == [16] * 4
    assert {trial["batch_size"] for trial in trials} == {16, 32, 64, 128}
    assert {trial["hidden"] for trial in trials} == {(8,), (8, 8)}
    assert len({trial["gamma"] for trial in trials}) == 64


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ({}, "needs at least one setting"),
        ({"learning_rat": "0:1"}, "did you mean 'learning_rate'"),
        ({"gamma": "0.5:2"}, "gamma must be in [0, 1], not 2"),
        ({"gamma": "log:0:1"}, "needs 0 < LOW < HIGH"),
        ({"gamma": "1:0"}, "needs LOW < HIGH"),
        ({"gamma": 0.5}, "needs a range"),
        ({"hidden": "8:16"}, "needs choices"),
        ({"huber_delta": "1:2"}, "huber_delta has no effect"),
        ({"batch_size": [10**6, 10**7]}, "is larger than buffer_size"),
    ],
)
def test_a_bad_space_is_refused_before_any_work(wanted, message, tmp_path):
    with refused(message):
        rljax.search(rljax.agents.DQN(), "CartPole", 100, wanted, out=tmp_path / "search")
    assert not list(tmp_path.iterdir())


def test_the_tree_searchs_own_flag_is_told_from_tuning(monkeypatch):
    def stop(request, *given):
        raise StopError(request.grid.agent.search, len(given) > 1 and given[0]["search_space"])

    monkeypatch.setattr("rljax.cli.script._train", stop)
    monkeypatch.setattr("rljax.cli.searching.run", stop)
    for flags, wanted in ([], False), (["--search=gamma=0.9:1"], ["gamma=0.9:1"]):
        with pytest.raises(StopError) as caught:
            rljax.cli.main(rljax.agents.AlphaZero, argv=["", "--search=puct", *flags])
        assert caught.value.args == ("puct", wanted)
