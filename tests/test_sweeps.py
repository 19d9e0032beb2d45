import os

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rljax
from rljax._xla.compiler import compile_later
from rljax.agents import DQN
from rljax.running.sweep import layout
from tests.helpers import Coin, assert_same_results, assert_same_runs, python, refused


def train(**options):
    return rljax.train(Coin(), "CartPole-v1", **{"total_steps": 3000, "seeds": [5, 6]} | options)


def test_the_grid_crosses_traced_static_and_environment_values():
    sweep = {"num_envs": [2, 7], "growth": [0.1, 0.2], "env.gravity": [1, 30]}
    result = train(sweep=sweep)
    assert len(result.runs) == 16
    run = result.runs[0b1011]
    assert (run.seed, run.hyperparameters) == (6, {"num_envs": 7, "growth": 0.1, "env.gravity": 30})
    assert (run.steps, run.updates) == (3003, 429)
    env = rljax.envs.make("CartPole-v1", gravity=30)
    assert_same_runs([run], rljax.train(Coin(0.1, 7), env, 3000, [6]).runs)
    rows = result.metrics["run"] == 0b1011
    assert rows.sum() == 100
    assert set(result.metrics["env.gravity"][rows]) == {30}


def test_seeds_traced_values_and_lengths_never_recompile(compilations):
    train(num_logs=13)
    assert compilations
    compilations.clear()
    train(num_logs=13, total_steps=500, seeds=range(9), sweep={"growth": [0, 1], "gravity": [2]})
    assert not compilations


def test_waves_give_the_same_results():
    reports = []
    in_waves = train(seeds=range(5), max_memory_gb=5e-6, callback=reports.append)
    assert_same_results(in_waves, train(seeds=range(5)))
    assert {tuple(np.unique(report.rows["run"])) for report in reports} == {(0, 1), (2, 3), (4,)}
    assert [report.steps for report in reports] == sorted({report.steps for report in reports})


def test_several_devices_give_the_same_results():
    program = """
import jax, rljax
from tests.helpers import Coin
from rljax.running.sweep import block
block.suitable_device = lambda _, device: device  # A coin would get a client of its own.
used, start = set(), block.Block.start
block.Block.start = lambda self, *x: (start(self, *x), used.update(self.carry.state.seed.devices()))
result = rljax.train(Coin(), "CartPole-v1", 3000, range(5), vmap_width=2)
print(len(used), result.eval_returns.tolist())
"""
    output = python(
        "-c", program, env=os.environ | {"JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu"}
    )
    assert output.strip() == f"3 {train(seeds=range(5)).eval_returns.tolist()}"


@pytest.mark.parametrize("width", [1, 4])
def test_a_diverged_run_is_reported_and_leaves_the_others_untouched(width):
    result = train(sweep={"growth": [2.0, 0.5]}, vmap_width=width)
    assert [run.status for run in result.runs] == ["diverged"] * 2 + ["finished"] * 2
    assert_same_runs(
        result.runs[2:], train(sweep={"growth": [0.1, 0.5]}, vmap_width=width).runs[2:]
    )
    first = result.runs[0]
    assert (first.eval_return, first.params) == (None, None)
    assert first.steps == 270  # 2^128 overflows at step 256, and rows are 30 steps apart.
    assert result.metrics["step"][result.metrics["run"] == 0].max() == 270


@given(total_steps=st.integers(20, 30_000), num_evals=st.integers(1, 10))
def test_rows_are_evenly_spaced_and_their_statistics_exact(total_steps, num_evals):
    options = {"num_logs": 10, "num_evals": num_evals}
    rows = rljax.train(Coin(), "Probe/Counter", total_steps, **options).metrics
    assert rows["step"][-1] == total_steps + total_steps % 2
    np.testing.assert_allclose(rows["step"], np.arange(1, 11) * total_steps / 10, atol=2)
    np.testing.assert_array_equal(rows["updates"], rows["step"] // 2)
    np.testing.assert_array_equal(rows["episodes"], rows["step"] // 6 * 2)
    for name in "episode_return", "episode_length", "eval_return":
        assert set(rows[name][~np.isnan(rows[name])]) == {3}
    assert np.isfinite(rows["eval_return"]).sum() == num_evals
    assert rows["eval_return"][-1] == 3


def test_more_evaluations_than_the_default_rows_are_all_made(tmp_path):
    for resume in False, True:
        rows = train(num_evals=1000, seeds=[0], out=tmp_path, resume=resume).metrics
        assert np.isfinite(rows["eval_return"]).sum() == 1000


def test_the_final_policy_is_what_is_scored():
    result = train()
    np.testing.assert_array_equal(result.eval_returns, result.metrics["eval_return"][-2:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"total_steps": 2**31}, "total_steps must be at most 2,147,483,647"),
        ({"total_steps": 2**31 - 1}, "must stay within 2,147,483,647 steps"),
        ({"total_steps": 0}, "total_steps must be positive"),
        ({"seeds": []}, "seeds needs at least one value"),
        ({"seeds": 4}, "seeds needs a list of values"),
        ({"seeds": [1, 1]}, "seeds has 1 twice"),
        ({"seeds": [-1]}, "a seed must be a whole number"),
        ({"seeds": range(10**9)}, "at most 100,000 runs"),
        ({"sweep": {"grwth": [1]}}, "did you mean 'growth'?"),
        ({"sweep": {"growth": ["big"]}}, "growth must be a finite number"),
        ({"sweep": {"gravity": [1], "env.gravity": [2]}}, "twice"),
        ({"max_memory_gb": 1e-9}, "one run under max_memory_gb needs"),
        ({"num_evals": 1501}, "num_evals (1,501) is more than the run's 1,500 rollouts"),
        ({"num_evals": 12, "num_logs": 11}, "num_evals (12) is more than num_logs (11)"),
        ({"resume": True}, "resume needs the run folder"),
    ],
)
def test_bad_requests_are_refused_before_compiling(options, message, compilations):
    with refused(message):
        train(**options)
    assert not compilations


def test_a_run_that_cannot_fit_is_refused_with_its_size():
    with refused("one run needs 4,000 GB"):
        rljax.train(DQN(hidden=(500_000, 500_000)), "CartPole-v1", 1000)


def test_a_barrier_in_a_loop_of_a_few_bytes_compiles():
    def program(x):
        def halve(_, y):
            return jax.lax.optimization_barrier(y / 2) + 1

        return jax.lax.fori_loop(0, 40, halve, (x @ x).sum())

    traced = jax.jit(program).trace(x := np.ones((3, 3), np.float32))
    assert compile_later(traced, jax.devices()[0])()(x) == 2


class Keyed(rljax.envs.probes.Delay):
    layout: jax.Array = None


def test_an_environment_may_hold_a_key(tmp_path):
    env = Keyed(layout=jax.random.key(0))
    assert rljax.train(Coin(), env, 100, out=tmp_path).runs[0].status == "finished"
    with refused("env.layout was"):
        rljax.train(Coin(), Keyed(layout=jax.random.key(1)), 100, out=tmp_path, resume=True)


def test_a_wave_whose_scratch_space_would_not_fit_is_narrowed(monkeypatch):
    """Each run needs 100 bytes of state and 900 of scratch space, on a GPU with 10,000 free."""
    gpu = type("Device", (), {"platform": "gpu"})()
    monkeypatch.setattr(layout.ram, "free_on", lambda _: 10_000)
    wide, needs = layout.Layout(30, 30, False), [(gpu, 3000, 27_000)]
    assert layout.narrowed(wide, needs, may_change=True) == (9, 9, False)
    assert layout.narrowed(wide, [(gpu, 3000, 7000)], may_change=True) == wide
    with refused("a wave with its scratch space needs 3e-05 GB"):
        layout.narrowed(wide, needs, may_change=False)
