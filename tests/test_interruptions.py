"""Signals and exceptions end a run within seconds, and lose none of it."""

import os
import signal
import subprocess
import sys
import threading

import jax
import pytest

import rljax
from rljax.running.sweep import block
from rljax.system import signals
from tests.helpers import Coin, StopError, assert_same_results, stop_after


def train(out, **options):
    return rljax.train(Coin(), "CartPole-v1", 3000, [5, 6], out=out, resume=bool(out), **options)


def test_an_exception_in_a_callback_leaves_a_checkpoint(tmp_path):
    with pytest.raises(StopError):
        train(tmp_path, callback=stop_after(3))
    reports = []
    assert_same_results(train(tmp_path, callback=reports.append), train(None))
    assert reports[0].steps == 2 * 1200


def test_an_evaluation_that_a_signal_cuts_short_is_made_on_resuming(tmp_path, monkeypatch):
    evaluate = block.Block.evaluate

    def stall_at_the_third(self, steps, deadline):
        if steps < 900:
            return evaluate(self, steps, deadline)
        if self.index == 0:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return None

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(block.Block, "evaluate", stall_at_the_third)
        train(tmp_path)
    assert [run.steps for run in rljax.load(tmp_path, Coin).runs] == [600, 600]
    assert_same_results(train(tmp_path), train(None))
    assert_same_results(rljax.load(tmp_path, Coin), train(None))


ENDLESS = """
import sys, rljax
from rljax.running.sweep import block
evaluate = block.Block.evaluate
block.Block.evaluate = lambda *args: print("evaluating", flush=True) or evaluate(*args)
rljax.cli.main(rljax.agents.QLearning, env="Taxi")
"""


@pytest.mark.skipif(os.name != "posix", reason="needs Unix signals")
@pytest.mark.parametrize(("name", "code"), [("SIGTERM", 143), ("SIGINT", 130), ("SIGHUP", -1)])
def test_a_signal_ends_an_endless_evaluation_with_a_checkpoint(tmp_path, name, code):
    flags = "--env_param=max_steps=2e9", "--total_steps=1000", "--eval_episodes=1000"
    command = [sys.executable, "-c", ENDLESS, *flags, f"--out={tmp_path}"]
    usual = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup, the child would ignore it.
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        signal.signal(signal.SIGHUP, usual)
        try:
            next(line for line in process.stdout if "evaluating" in line)
            process.send_signal(signal.Signals[name])
            assert process.wait(120) == code
        finally:
            process.kill()
    (run,) = rljax.load(tmp_path).runs
    assert run.status == "interrupted"
    assert run.params.any()


def test_a_signal_does_not_wait_for_ever_for_one_update(tmp_path, monkeypatch):
    is_stuck, is_released, was_released = threading.Event(), threading.Event(), []

    def stall():
        if is_stuck.is_set() and not is_released.is_set():
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            was_released.append(is_released.wait(120))

    class Slow(Coin):
        def update(self, *args):
            jax.debug.callback(stall)
            return super().update(*args)

    monkeypatch.setattr(signals, "_PATIENCE_SECONDS", 0.2)
    options = {"out": tmp_path, "checkpoint_seconds": 0, "num_evals": 2}
    with pytest.raises(KeyboardInterrupt):
        rljax.train(Slow(), "CartPole-v1", 100, callback=lambda _: is_stuck.set(), **options)
    assert was_released == []
    is_released.set()
    assert rljax.load(tmp_path, Slow).runs[0].steps == 50


def test_the_first_chunk_that_learns_is_short_however_fast_the_warm_up_was():
    class Waiting(Coin):
        learning_starts = 50_000

    reports = []
    rljax.train(Waiting(), "Probe/Counter", 100_000, num_evals=1, callback=reports.append)
    assert min(report.steps for report in reports if report.steps > 50_000) <= 50_500
