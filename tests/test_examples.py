import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import rljax

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def names(example):
    return runpy.run_path(str(EXAMPLES / f"{example}.py"))


def run_script(monkeypatch, example, *flags):
    monkeypatch.setattr(sys, "argv", [example, *flags])
    return runpy.run_path(str(EXAMPLES / f"{example}.py"), run_name="__main__")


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
