"""Real processes on loopback, each with one or more CPU devices."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import jax
import pytest

import rljax
from rljax.running import cluster
from tests.helpers import Coin, assert_same_results, contents, refused

SCRIPT = """
import os, sys, time, jax, rljax
from tests.helpers import Coin
def wait_for_a_signal(report):
    if "PAUSE" in os.environ and report.steps >= 0.7 * report.total_steps:
        open(path := os.environ.pop("PAUSE"), "w").close()
        while os.path.exists(path):
            time.sleep(0.01)
result = rljax.cli.main(Coin, callback=wait_for_a_signal)
print(len(result.runs), jax.device_count(), file=sys.stderr)
"""
# Ten runs, of which five diverge, in waves that do not divide by the number of devices.
FLAGS = "--total_steps=3000", "--num_seeds=5", "--sweep=growth=2,0.5", "--checkpoint_seconds=0"
WAVES = "--max_memory_gb=1e-5"


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    return folder, rljax.cli.main(Coin, argv=["", *FLAGS, f"--out={folder}"])


@pytest.fixture
def start():
    started = []

    def start(*flags, slurm=False, own_flags=((), ()), **environment):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        for rank in range(2):
            cluster = f"--coordinator=127.0.0.1:{port}", "--num_processes=2", f"--process_id={rank}"
            if slurm:
                cluster = ["--distributed"]
                environment |= {"SLURM_JOB_ID": "1", "SLURM_STEP_NODELIST": "127.0.0.1"}
                environment |= {"SLURM_NTASKS": "2", "JAX_COORDINATOR_PORT": str(port)}
                environment |= dict.fromkeys(["SLURM_PROCID", "SLURM_LOCALID"], str(rank))
                environment |= {"JAX_COORDINATOR_BIND_ADDRESS": f"127.0.0.1:{port}"}
            started.append(
                subprocess.Popen(
                    [sys.executable, "-c", SCRIPT, *FLAGS, *flags, *cluster, *own_flags[rank]],
                    cwd=Path(__file__).parent.parent,
                    env=os.environ | {"JAX_PLATFORMS": "cpu"} | environment,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    text=True,
                )
            )
        return started[-2:]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def finish(processes):
    return [(*process.communicate(timeout=120), process.returncode) for process in processes]


def wait_for(path, processes):
    while not path.exists():
        assert all(process.poll() is None for process in processes), finish(processes)
        time.sleep(0.01)


def assert_as_alone(folder, alone):
    # Each process keeps the states of its own runs.
    assert all(name.startswith("state-") for name in contents(folder).keys() ^ contents(alone[0]))
    loaded = rljax.load(folder, Coin)
    assert [run.status for run in loaded.runs] == ["diverged"] * 5 + ["finished"] * 5
    assert_same_results(loaded, alone[1], in_order=False)


def test_two_processes_resume_after_one_is_killed_and_equal_one(tmp_path, start, alone):
    out, pause = tmp_path / "run", tmp_path / "pause"
    leader, other = start(f"--out={out}", WAVES, PAUSE=str(pause))
    wait_for(pause, [leader, other])
    other.kill()
    pause.unlink()
    assert "another process has died" in next(x for x in leader.stderr if x.startswith("error"))
    assert leader.wait(timeout=20) == 1
    assert len(list(out.glob("checkpoint-*.npz"))) == 1

    # Under SLURM, and with four devices in all.
    first, second = finish(start(f"--out={out}", "--resume", slurm=True, JAX_NUM_CPU_DEVICES="2"))
    assert (first[2], second[2]) == (0, 0), first[1] + second[1]
    assert "10 4" in second[1]
    assert "finished" in first[0]
    assert "finished" not in second[0]
    assert_as_alone(out, alone)
    assert json.loads((out / "config.json").read_text())["device"]["processes"] == 2


def test_a_signal_to_one_stops_both_and_one_process_can_go_on(tmp_path, start, alone):
    out, pause = tmp_path / "run", tmp_path / "pause"
    processes = start(f"--out={out}", PAUSE=str(pause))
    wait_for(pause, processes)
    processes[1].send_signal(signal.SIGTERM)
    pause.unlink()
    assert [code for *_, code in finish(processes)] == [143, 143]
    assert all(run.params is not None for run in rljax.load(out, Coin).runs[5:])
    rljax.cli.main(Coin, argv=["", f"--out={out}", "--resume"])
    assert_as_alone(out, alone)


def test_one_process_s_error_stops_the_other(tmp_path, start):
    first, second = finish(start(f"--out={tmp_path}/run", own_flags=((), ["--env=Nowhere"])))
    assert (first[2], second[2]) == (1, 2)
    assert "process 1 stopped: unknown environment" in first[1]
    assert not list(tmp_path.iterdir())


def test_processes_with_other_settings_are_refused(monkeypatch):
    def exchange(text):
        return [text, json.dumps(json.loads(text) | {"seeds": [1]})]

    monkeypatch.setattr(jax, "process_count", lambda: 2)
    monkeypatch.setattr(cluster, "exchange", exchange)
    with refused("process 1 has other settings than process 0: seeds was [0], and is now [1]"):
        rljax.train(Coin(), "CartPole", 10)


def test_a_cluster_that_is_half_described_is_refused():
    with refused("coordinator must be HOST:PORT"):
        rljax.join_cluster("127.0.0.1", 2, 0)
    with refused("process_id must be from 0 to 1, not 2"):
        rljax.join_cluster("127.0.0.1:1", 2, 2)
