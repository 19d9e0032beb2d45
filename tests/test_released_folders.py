"""Run folders that releases have saved. `python -m tests.test_released_folders` adds today's."""

import contextlib
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import rljax
from experiments import dp
from rljax.cli.family import Family
from rljax.cli.request import resolve
from rljax.reporting import plots
from rljax.running import config
from tests.agents.test_contract import CASES
from tests.helpers import StopError, assert_same_runs, stop_after

ROOT = Path(__file__).parent / "run_folders"
# By agent, so that one compiled program serves every format.
PATHS = sorted(ROOT.glob("*/*"), key=lambda path: (path.name, path.parent))
FOLDERS = {f"{path.parent.name}/{path.name}": path for path in PATHS}
pytestmark = pytest.mark.usefixtures("rough_compiling")  # The contract suite shares its programs.


def resume(folder, callback):
    run, saved = rljax.load(folder).runs[0], config.read(folder)
    options = {name: saved[name] for name in ("total_steps", "seeds", "num_logs")}
    return rljax.train(run.agent, run.env, **options, out=folder, resume=True, callback=callback)


@pytest.mark.parametrize("name", [name for name in FOLDERS if "stopped" in name])
def test_a_stopped_run_goes_on_from_its_checkpoint_to_its_end(name, tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "save", lambda *_: None)  # Drawing would take most of the time.
    before, reports = rljax.load(FOLDERS[name]), []
    after = resume(shutil.copytree(FOLDERS[name], tmp_path / "run"), reports.append)

    old, new = before.runs[0], after.runs[0]
    assert (old.status, new.status, new.steps) == ("interrupted", "finished", 2000)
    assert reports[0].steps > old.steps
    assert after.metrics["step"].tolist() == list(range(200, 2001, 200))
    for column, saved in before.metrics.items():
        np.testing.assert_array_equal(after.metrics[column][: len(saved)], saved, column)
    assert not jax.tree.all(jax.tree.map(np.array_equal, old.params, new.params))
    assert_same_runs(rljax.load(tmp_path / "run").runs, after.runs)


@pytest.mark.parametrize("name", [name for name in FOLDERS if "finished" in name])
def test_a_finished_run_gives_its_scores_and_its_policy(name):
    result = rljax.load(FOLDERS[name])
    assert result.eval_returns.tolist() == [-13, -13]
    assert result.runs[1].policy(jax.random.key(0), np.int32(36))[0] == 0
    assert len(rljax.compare(FOLDERS[name]).cells) == 2


def test_a_script_finds_an_old_folder_whose_agent_has_since_gained_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old = shutil.copytree(FOLDERS["format_1/stopped_alphazero"], "runs/alphazero-CartPole-v1-0")
    saved = json.loads(Path(old, "config.json").read_text())
    given = {name: x for name, x in saved["agent"].items() if name != "class" and x is not None}
    given |= {"hidden": (8,), "total_steps": 2000, "num_logs": 10, "resume": True}
    family = Family({"AlphaZero": rljax.agents.AlphaZero}, {}, "CartPole-v1")
    assert resolve(family, given).out == Path(old)


def test_today_s_format_has_folders():
    assert (ROOT / f"format_{config.FORMAT_VERSION}").is_dir()


def save_todays():
    root = ROOT / f"format_{config.FORMAT_VERSION}"
    # One of each kind of state, on an environment that keeps the files small.
    for name, (agent, env, _) in CASES.items():
        env = "Rooms" if env == "Taxi" else env
        out = root / f"stopped_{name.lower().replace(',', '').replace(' ', '_')}"
        options = {"num_logs": 10, "checkpoint_seconds": 0, "callback": stop_after(1)}
        with contextlib.suppress(StopError):
            rljax.train(agent, env, 2000, out=out, **options)
    flags = ["", "--env=CliffWalking", "--sweep=gamma=0.99,1"]
    rljax.cli.main(dp.ALGORITHMS, argv=[*flags, f"--out={root}/finished_dp"])
    rljax.cli.main(rljax.agents.QLearning, argv=[*flags, f"--out={root}/finished_q_learning"])
    for path in [*root.rglob(".lock"), *root.rglob("*.png")]:
        path.unlink()


if __name__ == "__main__":
    save_todays()
