import json
import runpy
import sys

import numpy as np
import pytest

from experiments import linear, tabular
from rljax.cli.family import Family
from rljax.cli.request import resolve
from rljax.envs import names
from tests.helpers import ROOMS_CSV, ROOMS_Q, contents


@pytest.fixture
def script(tmp_path, monkeypatch, capsys):
    """Runs an experiment in an empty folder, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(name, *flags):
        monkeypatch.setattr(sys, "argv", [name, *flags])
        monkeypatch.delitem(sys.modules, f"experiments.{name}", raising=False)
        runpy.run_module(f"experiments.{name}", run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("env", ["Rooms", "my rooms.csv"])
@pytest.mark.parametrize("name", ["dp", "tabular"])
def test_rooms_prints_saves_and_draws_its_table_and_paths(script, name, env, tmp_path):
    (tmp_path / "my rooms.csv").write_text(ROOMS_CSV)
    printed = script(name, f"--env={env}", "--num_seeds=2", "--out=run")
    assert ["3", "0", "80", "51.2", "0", "80", "0", "80"] in map(str.split, printed.splitlines())
    assert "\n  2→3→1→5\n  2→3→4→5\n" in printed
    np.testing.assert_allclose(np.load("run/q.npy") / 5, [ROOMS_Q] * 2, rtol=1e-6)
    saved = contents(tmp_path / "run")
    assert saved["values.png"].startswith(b"\x89PNG")
    assert all(run["eval_return"] > 1800 for run in json.loads(saved["summary.json"])["runs"])
    script(name, f"--env={env}", "--out=run", "--resume")
    assert contents(tmp_path / "run")["metrics.csv"] == saved["metrics.csv"]


@pytest.mark.parametrize(("name", "prize"), [("dp", 1e12), ("tabular", 1e6)])
def test_a_huge_prize_does_not_make_a_worse_path_print_as_best(script, name, prize, tmp_path):
    (tmp_path / "m.csv").write_text(f"-1,0,2,-1\n-1,-1,-1,{prize}\n-1,-1,-1,{prize}\n-1,-1,-1,-1")
    printed = script(name, "--env=m.csv", "--out=run")
    assert "0→2→3" in printed
    assert "0→1→3" not in printed


def test_a_sweep_over_sizes_pads_q_and_logs_residuals(script, tmp_path):
    flags = "--env=OpenGridworld", "--algorithm=policy_iteration", "--sweep=size=2,3", "--out=run"
    assert "→ ↓" in script("dp", *flags)
    q = np.load("run/q.npy")
    assert q.shape == (2, 9, 4)
    assert (q[0, 0].max(), q[1, 0].max(), np.isnan(q[0, 4:]).all()) == (-2, -4, True)
    header, *_, last = (tmp_path / "run/metrics.csv").read_text().split()
    assert (header, last.split(",")[-1]) == ("run,seed,size,updates,residual", "0.0")


def test_resuming_recalls_the_algorithm_and_notices_a_changed_file(script, tmp_path, capsys):
    (tmp_path / "m.csv").write_text(ROOMS_CSV)
    flags = "--env=m.csv", "--out=run", "--resume"
    script("tabular", *flags, "--algorithm=td_lambda", "--lambda=0.5", "--total_steps=1000")
    assert "State values" in script("tabular", *flags)
    assert json.loads((tmp_path / "run/config.json").read_text())["agent"]["lambda_"] == 0.5
    (tmp_path / "m.csv").write_text(ROOMS_CSV.replace("100", "99"))
    with pytest.raises(SystemExit, match="2"):
        script("tabular", *flags)
    assert "env.source.reward was" in capsys.readouterr().err


def test_a_preset_of_python_objects_resumes(script):
    flags = "--env=Baird", "--algorithm=tdc", "--out=run", "--resume"
    assert script("linear", *flags).split("State values")[1] in script("linear", *flags)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("dp --gamma=1 --max_sweeps=50", "no convergence in 50 sweeps"),
        ("dp --env=CartPole-v1", "needs a finite MDP"),
        ("dp --env=rooms.xlsx", "must end in .csv or .npz or .txt"),
        ("tabular --env=CartPole-v1", "a table needs discrete states"),
        ("tabular --algorithm=sarssa", "did you mean 'sarsa'?"),
        ("tabular --lambda=0.5", "--lambda is not a flag of q_learning, but of sarsa_lambda"),
        ("linear --env=Pendulum-v1", "needs discrete actions"),
        ("figures --figure=clif", "did you mean 'cliff'?"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(script, command, message, capsys, tmp_path):
    with pytest.raises(SystemExit, match="2"):
        script(*command.split())
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_help_lists_the_flags_of_the_chosen_algorithm(script, capsys):
    with pytest.raises(SystemExit, match="0"):
        script("tabular", "--help", "--algorithm=sarsa_lambda")
    text = capsys.readouterr().out
    assert "--lambda=0.9" in text
    assert "--n_step" not in text


@pytest.mark.parametrize("module", [tabular, linear])
def test_every_preset_fits_its_algorithms_and_environments(module):
    family = Family(module.ALGORITHMS, module.PRESETS, "")
    fields = {name for cls in family.algorithms.values() for name in cls.__dataclass_fields__}
    assert {name for preset in family.presets.values() for name in preset} <= fields | {
        "total_steps",
        "num_evals",
    }
    unfit = "Pendulum", "MountainCarContinuous", "Probe", "MinAtar"
    unfit += ("CartPole", "Acrobot", "MountainCar") if module is tabular else ()
    for env in (name for name in names() if not name.startswith(unfit)):
        for algorithm, cls in family.algorithms.items():
            assert type(resolve(family, {"env": env, "algorithm": algorithm}).grid.agent) is cls


def test_dynamic_programming_takes_the_flags_for_training_and_records_none(script, tmp_path):
    assert "whatever --total_steps" in script("dp", "--total_steps=5", "--out=run")
    assert json.loads((tmp_path / "run/config.json").read_text())["total_steps"] != 5
