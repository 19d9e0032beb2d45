"""Run folders that releases have saved. `python -m tests.test_released_folders` adds today's."""

import contextlib
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import rljax
from experiments import dp
from rljax.io import config
from rljax.sweep import block
from tests.agents.test_contract import CASES
from tests.helpers import StopError, stop_after

ROOT = Path(__file__).parent / "run_folders"
FOLDERS = {f"{path.parent.name}/{path.name}": path for path in sorted(ROOT.glob("*/*"))}


def resume(folder):
    run, saved = rljax.load(folder).runs[0], config.read(folder)
    options = {name: saved[name] for name in ("total_steps", "seeds", "num_logs")}
    return rljax.train(run.agent, run.env, **options, out=folder, resume=True)


@pytest.mark.parametrize("name", [name for name in FOLDERS if "stopped" in name])
def test_a_stopped_run_loads_and_its_whole_state_is_restored(name, tmp_path, monkeypatch):
    def stop(restored, *_):
        assert restored.carry.state.iteration > 0
        raise StopError

    monkeypatch.setattr(block, "compile_programs", lambda *_: None)
    monkeypatch.setattr(block.Block, "train", stop)
    with pytest.raises(StopError):
        resume(shutil.copytree(FOLDERS[name], tmp_path / "run"))


@pytest.mark.parametrize("name", [name for name in FOLDERS if "finished" in name])
def test_a_finished_run_gives_its_scores_and_its_policy(name):
    result = rljax.load(FOLDERS[name])
    assert result.eval_returns.tolist() == [-13, -13]
    assert result.runs[1].policy(jax.random.key(0), np.int32(36))[0] == 0
    assert len(rljax.compare(FOLDERS[name]).cells) == 2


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
