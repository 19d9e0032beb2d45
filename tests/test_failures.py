"""What goes wrong around a run: the disk, the environment, the process and the memory."""

import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import jax
import numpy as np
import psutil
import pytest

import rljax
from benchmarks import kills
from rljax.system import files, ram
from tests.helpers import (
    Coin,
    StopError,
    assert_same_results,
    contents,
    python,
    refused,
    stop_after,
)

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and Linux's limits")


def main(out, *flags, callback=None):
    argv = ["", "--total_steps=3000", "--checkpoint_seconds=0", "--resume", f"--out={out}", *flags]
    return rljax.cli.main(Coin, argv=argv, callback=callback)


@pytest.fixture
def begun(tmp_path):
    with pytest.raises(StopError):
        main(tmp_path / "run", callback=stop_after(2))
    return tmp_path / "run"


@on_linux
@pytest.mark.parametrize("name", ["checkpoint.npz.partial", "metrics.csv"])
def test_a_full_disk_is_named_and_the_last_checkpoint_resumes(begun, tmp_path, capsys, name):
    saved = []

    def fill_the_disk(_):
        saved.append((begun / "checkpoint.npz").read_bytes())
        (begun / name).unlink(missing_ok=True)
        (begun / name).symlink_to("/dev/full")

    with pytest.raises(SystemExit, match="1"):
        main(begun, callback=fill_the_disk)
    (line,) = capsys.readouterr().err.splitlines()
    assert "No space left on device" in line
    assert name.removesuffix(".partial") in line
    assert [(begun / "checkpoint.npz").read_bytes()] == saved
    assert_same_results(main(begun), main(tmp_path / "unbroken"))


@pytest.mark.skipif(os.name != "posix", reason="needs Unix permissions")
def test_an_unwritable_folder_is_named_and_left_alone(begun, capsys, monkeypatch):
    before, is_root = contents(begun), os.geteuid() == 0
    begun.chmod(0o555)
    monkeypatch.chdir(begun)
    if is_root:  # Who may write anywhere.
        os.seteuid(65534)
    try:
        with pytest.raises(SystemExit, match="1"):
            main(".")
    finally:
        if is_root:
            os.seteuid(0)
        begun.chmod(0o755)
    assert "Permission denied" in capsys.readouterr().err
    assert contents(begun) == before


class Flaky(gymnasium.Wrapper):
    fault = None

    def step(self, action):
        obs, *rest = super().step(action)
        return Flaky.fault(obs) if Flaky.fault else obs, *rest


@pytest.mark.parametrize(
    ("fault", "message"),
    [(lambda obs: obs[9], "raised IndexError"), (lambda obs: obs * np.nan, "observation with NaN")],
)
def test_a_failing_environment_leaves_the_last_checkpoint(tmp_path, monkeypatch, fault, message):
    env = rljax.envs.from_gymnasium(lambda: Flaky(gymnasium.make("CartPole-v1")))
    saved = []

    def train(callback=None, out=tmp_path):
        options = {"out": out, "resume": bool(out), "checkpoint_seconds": 0, "eval_episodes": 2}
        return rljax.train(Coin(), env, 1000, callback=callback, **options)

    def fail_from_now(_):
        saved.append((tmp_path / "checkpoint.npz").read_bytes())
        monkeypatch.setattr(Flaky, "fault", fault)

    with refused(message):
        train(fail_from_now)
    assert [(tmp_path / "checkpoint.npz").read_bytes()] == saved
    monkeypatch.undo()
    assert_same_results(train(), train(out=None))


def test_kills_resume_to_the_unbroken_run(tmp_path):
    landed, _, is_equal = kills.trial("tabular --env=Taxi --total_steps=3e5", tmp_path, 2, seed=0)
    assert landed  # On a busy machine, the run may end before the second.
    assert is_equal


@on_linux
def test_what_cannot_fit_is_refused_with_its_size_under_a_memory_cap(tmp_path):
    np.savez(
        tmp_path / "wide.npz",
        state=[10**9],
        action=[9],
        next_state=[0],
        probability=[1],
        reward=[0],
    )
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(10**10)
    requests = {
        "--buffer_size=1e12": "buffer_size of 1,000,000,000,000 needs 42,000 GB",
        "--buffer_size=5e8": "one run needs 21 GB of memory",
        "--hidden=100000,100000": "one run needs 160 GB",
        "--num_seeds=1e9": "1,000,000,000 runs",
        "--env=huge.csv": "holds 10,000 MB",
        "--env=wide.npz": "1,000,000,001 states",
    }
    program = """
import contextlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (6 * 10**9,) * 2)
import rljax
for flag in sys.argv[1:]:
    with contextlib.suppress(SystemExit):
        rljax.cli.main(rljax.agents.DQN, argv=["", flag])
"""
    # Every thread reserves addresses, so their number must not follow the machine's.
    few_threads = dict.fromkeys(["MALLOC_ARENA_MAX", "OPENBLAS_NUM_THREADS", "PJRT_NPROC"], "1")
    done = subprocess.run(
        [sys.executable, "-c", program, *requests],
        cwd=tmp_path,
        env=os.environ | few_threads | {"JAX_PLATFORMS": "cpu"},
        capture_output=True,
        text=True,
    )
    for line, expected in zip(done.stderr.splitlines(), requests.values(), strict=True):
        assert expected in line
    assert not (tmp_path / "runs").exists()


@on_linux
def test_a_job_s_memory_limit_counts_and_not_the_machine_s(tmp_path, monkeypatch):
    (tmp_path / "own").write_text("0::/job/task\n")
    (tmp_path / "job/task").mkdir(parents=True)
    (tmp_path / "job/task/memory.max").write_text("max\n")
    (tmp_path / "job/memory.max").write_text("1000\n")
    monkeypatch.setattr(ram, "_OWN_GROUP", tmp_path / "own")
    monkeypatch.setattr(ram, "_GROUPS", tmp_path)
    assert ram.of_host() == 1000


def test_scratch_space_that_cannot_fit_is_refused(rough_compiling):
    class Greedy(Coin):
        def update(self, key, context, state, rollout):
            draws = jax.random.normal(key, (10**6, 2))
            outer = draws @ draws.T
            return state._replace(params=(outer @ outer).sum()), {}

    with refused("one run with its scratch space needs"):
        rljax.train(Greedy(), "CartPole-v1", 10)


@on_linux
def test_memory_that_is_in_use_or_needed_for_compiling_does_not_count_as_room(monkeypatch):
    machine = psutil.virtual_memory()._replace(total=16 * 10**9, available=9 * 10**9)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: machine)
    monkeypatch.setattr(ram, "_OWN_GROUP", Path("/no/such/file"))
    with refused("one run needs 8.4 GB of memory, and there is 8 GB"):
        rljax.train(rljax.agents.DQN(buffer_size=2 * 10**8), "CartPole-v1", 10)


def test_a_large_state_is_restored_in_pieces_and_its_damage_is_found(tmp_path, monkeypatch):
    def train(out, **options):
        env = rljax.envs.OpenGridworld(size=37)
        return rljax.train(
            rljax.agents.QLearning(), env, 3000, out=out, resume=bool(out), **options
        )

    monkeypatch.setattr(files, "PIECE_BYTES", 5000)
    with pytest.raises(StopError):
        train(tmp_path, callback=stop_after(3))
    path = tmp_path / "checkpoint.npz"
    whole = path.read_bytes()
    at = whole.index(b"blocks/0/state/agent/params") + 20_000
    path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    with refused("checkpoint.npz is damaged"):
        train(tmp_path)
    path.write_bytes(whole)
    assert_same_results(train(tmp_path), train(None))


def test_our_own_cache_of_programs_is_bounded(tmp_path):
    program = """
import jax, rljax.running.process
rljax.running.process._CACHE_BYTES = 10_000
rljax.tune_process()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
for power in range(2, 12):
    jax.jit(lambda x: x**power)(2.0)
print(jax.config.jax_compilation_cache_dir)
"""
    environment = {name: x for name, x in os.environ.items() if "COMPILATION_CACHE" not in name}
    environment |= dict.fromkeys(["XDG_CACHE_HOME", "HOME"], str(tmp_path))
    folder = Path(python("-c", program, env=environment).strip())
    assert 0 < sum(path.stat().st_size for path in folder.glob("*-cache")) <= 10_000
