import json
import shutil
import sys

import jax
import numpy as np
import optax
import pytest
from PIL import Image

import rljax
from experiments import dp
from rljax.cli import play
from rljax.running.folder import RunFolder
from tests.helpers import SMALL_DQN, Coin, StopError, assert_same_results, refused, stop_after

pytestmark = pytest.mark.usefixtures("rough_compiling")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def cliff(tmp_path_factory):
    folder, env = tmp_path_factory.mktemp("cliff"), rljax.envs.make("CliffWalking", max_steps=99)
    sweep = {"gamma": [1.0, 0.0]}
    return folder, rljax.train(rljax.agents.QLearning(), env, 50_000, sweep=sweep, out=folder)


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_one_call_gives_back_the_result_and_a_policy_for_jit(cliff):
    loaded = rljax.load(cliff[0])
    assert_same_results(loaded, cliff[1])
    run = loaded.runs[0]
    assert (run.hyperparameters, run.agent.gamma, run.env.max_steps) == ({"gamma": 1}, 1, 99)
    actions, _ = jax.jit(jax.vmap(run.policy, (None, 0)))(jax.random.key(0), np.array([36, 24, 35]))
    assert actions.tolist() == [0, 1, 2]  # Up, along the cliff, and down.


def test_play_scores_and_films_the_run_that_is_asked_for(cliff, capsys):
    assert (play.main(["play", str(cliff[0]), "--out=best.gif"]) == -13).all()
    assert "-13.0 (-13.0, -13.0)" in capsys.readouterr().out
    with Image.open("best.gif") as film:
        assert film.n_frames == 14
    other = "--run=1", "--env=CliffWalking", "--env_param=max_steps=5", "--out=other.gif"
    assert (play.main(["play", str(cliff[0]), *other]) == -5).all()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--run=2"], "run must be from 0 to 1"),
        (["--out=notes.txt"], "must end in .gif"),
        (["another"], "name one run folder"),
        (["--env=Taxi"], "the checkpoint does not fit"),
        (["--agent=tests.helpers:Coin"], "holds the agent QLearning, not Coin"),
    ],
)
def test_play_names_bad_input(cliff, capsys, flags, message):
    with pytest.raises(SystemExit, match="2"):
        play.main(["play", str(cliff[0]), *flags])
    assert message in capsys.readouterr().err


def test_dynamic_programming_is_played_too():
    rljax.cli.main(dp.ALGORITHMS, dp.PRESETS, argv=["dp", "--env=WindyGridworld", "--out=run"])
    assert (play.main(["play", "run"]) == -15).all()
    whole, bare = (rljax.load("run", policies=x).plot().axes[0].lines[0] for x in (True, False))
    np.testing.assert_allclose(bare.get_xydata(), whole.get_xydata())


def test_a_curve_that_was_not_logged_is_named(cliff):
    with refused("episode_return"):
        cliff[1].curve("episode_retrun")


@pytest.mark.parametrize("width", [None, 2])
def test_an_unfinished_run_has_the_parameters_of_its_checkpoint(width):
    agent, options = Coin(growth=1.0), {"seeds": [0, 1, 2], "vmap_width": width}
    with pytest.raises(StopError):
        rljax.train(
            agent,
            "CartPole",
            3000,
            **options,
            out="run",
            checkpoint_seconds=0,
            callback=stop_after(1),
        )
    with refused("holds Coin, which is not one of rljax's"):
        rljax.load("run")
    shorter = rljax.train(agent, "CartPole", 300, **options)
    for run, expected in zip(rljax.load("run", Coin).runs, shorter.runs, strict=True):
        assert (run.status, run.steps, run.params) == ("interrupted", 300, expected.params)


def test_a_killed_sweep_is_read_as_its_checkpoint_left_it(tmp_path, monkeypatch):
    def die_at_the_end(report):
        if report.steps == report.total_steps:
            monkeypatch.setattr(RunFolder, "save", lambda _: None)  # A kill leaves no time to.
            raise StopError

    options = {"sweep": {"growth": [0.5, 2, 0.1]}, "max_memory_gb": 4e-6, "checkpoint_seconds": 0}
    with pytest.raises(StopError):
        rljax.train(Coin(), "CartPole", 3000, out="run", callback=die_at_the_end, **options)
    with (tmp_path / "run/metrics.csv").open("a") as file:
        file.write("2,0,0.1,30")  # A row cut short.
    runs = rljax.load("run", Coin).runs
    assert [run.status for run in runs] == ["finished", "diverged", "interrupted"]
    assert runs[0].eval_return == rljax.train(Coin(), "CartPole", 3000).runs[0].eval_return


def test_gymnasium_s_options_are_saved():
    env = rljax.envs.make("gymnasium:FrozenLake-v1", is_slippery=False)
    rljax.train(rljax.agents.QLearning(), env, 50_000, out="run")
    assert (play.main(["play", "run"]) == 1).all()


def test_an_agent_that_holds_objects_must_be_given():
    agent = SMALL_DQN.replace(optimizer=optax.lion)
    result = rljax.train(agent, "CartPole-v1", 200, out="run")
    with refused("the agent of run cannot be rebuilt, so give it: optimizer was"):
        rljax.load("run")
    assert_same_results(rljax.load("run", rljax.agents.DQN(optimizer=optax.lion)), result)


@pytest.mark.parametrize("name", ["planted:make", "gymnasium:planted:Any-v0", "planted:make.csv"])
def test_a_module_that_the_folder_names_is_not_imported(cliff, tmp_path, monkeypatch, name):
    (tmp_path / "planted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    folder = shutil.copytree(cliff[0], tmp_path / "run")
    edit_config(folder, env_name=name)
    with refused("give it as the env"):
        rljax.load(folder)
    with pytest.raises(SystemExit, match="2"):
        rljax.cli.main(rljax.agents.QLearning, argv=["", "--out=run", "--resume"])
    assert rljax.compare(folder).agents
    edit_config(folder, agent={"class": "planted.Agent"})
    with refused("give it as the agent"):
        rljax.load(folder)
    assert "planted" not in sys.modules


def test_a_pickle_in_a_checkpoint_is_not_opened(cliff, tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "opened"), "w")

    folder = shutil.copytree(cliff[0], tmp_path / "run")
    np.savez(folder / "checkpoint.npz", run_id=np.array([Marker()]))
    with refused("checkpoint.npz is damaged"):
        rljax.load(folder)
    with refused("Object arrays cannot be loaded"):
        rljax.envs.make(str(folder / "checkpoint.npz"))
    assert not (tmp_path / "opened").exists()
