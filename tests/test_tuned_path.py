"""Training as users get it. `make newest` also runs this file alone, without any extra."""

import os
import pickle
import subprocess
import sys

import jax
import pytest

import rljax
from experiments import dqn
from rljax._xla import compiler, fallback
from rljax.running.sweep import block
from tests.helpers import Coin, python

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


def test_an_agent_of_ones_own_gets_one_kernel_too(programs):
    assert rljax.train(Coin(), "CartPole-v1", 100).runs[0].status == "finished"
    assert 'xla_cpu_small_call="true"' in programs[0].train.as_text()


WITHOUT_UNSTABLE_INTERFACES = """
import sys, warnings
import rljax.training, jax.extend.core, jax.extend.random, jaxlib.xla_client
import jax; jax.devices()

del jax.extend.core.subjaxprs, jax.extend.random.define_prng_impl, jaxlib.xla_client.make_cpu_client
for name in "xla_metadata", "buffer_callback":
    sys.modules[f"jax.experimental.{name}"] = None
with warnings.catch_warnings(record=True, action="always") as caught:
    print(rljax.train(rljax.agents.QLearning(), "CliffWalking", 50_000).eval_returns.item())
    print(rljax.train(rljax.agents.A2C(hidden=()), "Probe/Match", 20_000).eval_returns.item())
print(sum("lacks something" in str(warning.message) for warning in caught))
"""


def test_training_goes_on_with_one_warning_without_the_unstable_interfaces():
    assert python("-c", WITHOUT_UNSTABLE_INTERFACES).split() == ["-13.0", "1.0", "1"]


def test_training_goes_on_without_an_option_that_xla_has_dropped(monkeypatch):
    monkeypatch.setitem(compiler._CPU_OPTIONS, "xla_cpu_dropped", True)
    monkeypatch.setattr(fallback, "_causes", [])
    with pytest.warns(UserWarning, match="xla_cpu_dropped") as caught:
        assert rljax.train(Coin(num_envs=3), "Probe/Match", 9).runs[0].status == "finished"
    assert len(caught) == 1


def test_a_repeated_command_traces_nothing_and_ends_alike(tmp_path):
    def run(name, *more):
        flags = "--total_steps=3000", "--seed=3", f"--out={tmp_path / name}", *more
        switches = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache"), "JAX_LOG_COMPILES": "1"}
        command = sys.executable, "-m", "experiments.tabular", *flags
        done = subprocess.run(command, env=os.environ | switches, capture_output=True, text=True)
        assert not done.returncode, done.stderr[-1000:]
        return "tracing _start" in done.stderr, (tmp_path / name / "metrics.csv").read_bytes()

    (traced, metrics), again = run("first"), run("second")
    assert traced
    assert again == (False, metrics)
    assert run("other", "--gamma=0.5")[1] != metrics


@pytest.mark.parametrize(("agent", "makings"), [(rljax.agents.DQN(), 1), (Coin(), 2)])
def test_the_store_trusts_only_rljaxs_own_classes_to_be_unchanged(agent, makings, tmp_path):
    (source := tmp_path / "source.py").write_text(str(tmp_path))
    program = f"""
import pathlib, pickle, rljax._xla.store as store
with store.in_use([pathlib.Path({str(source)!r})]):
    for _ in range(2):
        store.remembered(pickle.loads({pickle.dumps(agent)}), lambda: print("made"))
"""
    switches = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    assert len(python("-c", program, env=os.environ | switches).split()) == makings
