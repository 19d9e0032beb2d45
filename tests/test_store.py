"""A repeated command skips tracing, but never takes a program whose code may have changed."""

import subprocess
import sys

import pytest

import rljax
from rljax._xla import store
from tests.helpers import Coin, assert_same_runs


def test_a_repeated_command_compiles_nothing_and_gives_the_same_run(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("JAX_LOG_COMPILES", "1")

    def run(name, *flags):
        command = "-m", "experiments.tabular", "--total_steps=2000", f"--out={tmp_path / name}"
        done = subprocess.run([sys.executable, *command, *flags], capture_output=True, check=True)
        return done.stderr.count(b"Finished tracing"), rljax.load(tmp_path / name).runs

    (traced, first), (retraced, again) = run("first"), run("again")
    assert retraced < traced / 10
    assert_same_runs(again, first)
    assert (run("other", "--gamma=0.5")[1][0].params != first[0].params).any()


@pytest.mark.parametrize(("agent", "makings"), [(rljax.agents.DQN(), 1), (Coin(), 2)])
def test_only_rljaxs_own_classes_are_trusted_to_be_unchanged(agent, makings, tmp_path):
    (source := tmp_path / "source.py").write_text(str(tmp_path))
    made = []
    with store.in_use([source]):
        for _ in range(2):
            store.remembered(agent, lambda: made.append(1) or "a program")
    assert len(made) == makings
