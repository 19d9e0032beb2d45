"""Training as users get it. `make newest` also runs this file alone, without any extra."""

import jax
import pytest

import rljax
from experiments import dqn
from rljax.running.sweep import block

pytestmark = pytest.mark.skipif(jax.default_backend() != "cpu", reason="reads the CPU's programs")


@pytest.fixture
def programs(monkeypatch):
    compiled, compile_programs = [], block.compile_programs

    def keep(*args):
        compiled.append(compile_programs(*args))
        return compiled[-1]

    monkeypatch.setattr(block, "compile_programs", keep)
    return compiled


def test_dqn_solves_cartpole_with_our_keys_and_the_matrix_library(programs, tmp_path):
    argv = ["", "--seed=30000", "--num_seeds=2", f"--out={tmp_path}"]
    assert rljax.cli.main(rljax.agents.DQN, dqn.PRESETS, argv=argv).eval_returns.min() >= 475
    assert (tmp_path / "learning_curve.png").exists()
    text = programs[0].train.as_text()
    assert "ynn_fusion" in text
    assert "jit(_hash)" in text
    assert "threefry" not in text


def test_q_learning_solves_the_cliff_in_one_kernel(programs):
    assert rljax.train(rljax.agents.QLearning(), "CliffWalking", 50_000).eval_returns == -13
    assert 'xla_cpu_small_call="true"' in programs[0].train.as_text()
