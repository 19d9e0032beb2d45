"""Kills runs at random moments, and resumes them: python -m benchmarks.kills.

The first kill, and every other one, waits until a checkpoint is being written.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.commands import print_row, script
from rljax.system import files

COMMANDS = [
    "tabular --env=Taxi --algorithm=sarsa_lambda --total_steps=1e6",
    "linear --algorithm=lspi --total_steps=6e4",
    "dyna --env=Taxi --algorithm=prioritized_sweeping --total_steps=5e5",
    "rainbow --total_steps=2e4",
    "dqn --env=gymnasium:CartPole-v1 --total_steps=2e4",
    "pqn --env=MinAtar/Breakout --total_steps=1e5",
    "ppo --recurrent --total_steps=6e4",
    "sac --total_steps=4000",
    "pets --total_steps=2000 --population_size=8 --horizon=5 --updates_per_step=0.2",
    "muzero --total_steps=2e4",
]
_KILLS = 5
_FLAGS = "--num_seeds=2 --num_evals=12 --eval_episodes=1 --checkpoint_seconds=0 --resume"


def trial(command: str, folder: Path, kills: int, seed: int) -> tuple[int, int, bool]:
    """Returns the kills, those that cut a write short, and whether the run ended as unbroken."""
    rng, broken = random.Random(seed), folder / "broken"
    checkpoint, partial = broken / "checkpoint.npz", broken / "checkpoint.npz.partial"

    def start(name: str) -> subprocess.Popen:
        arguments = [*script(f"{command} {_FLAGS}"), f"--out={folder / name}"]
        return subprocess.Popen(arguments, stdout=subprocess.DEVNULL)

    def version() -> int:
        return checkpoint.stat().st_mtime_ns if checkpoint.exists() else 0

    landed = torn = 0
    for kill in range(kills):
        process = start("broken")
        for _ in range(rng.randint(1, 4)):
            _wait(process, lambda seen=version(): version() != seen)  # type: ignore[misc]  # noqa: B008
        time.sleep(rng.uniform(0, 0.03))
        if kill % 2 == 0:
            _wait(process, partial.exists)
        process.kill()
        landed += process.wait() < 0
        torn += partial.exists()
    codes = [start(name).wait() for name in ("broken", "unbroken")]
    return landed, torn, not any(codes) and _contents(broken) == _contents(folder / "unbroken")


def _wait(process: subprocess.Popen, is_over: Callable[[], bool]) -> None:
    while process.poll() is None and not is_over():
        time.sleep(0.0002)


def _contents(folder: Path) -> dict[str, bytes]:
    """The metrics and the final parameters."""
    arrays = files.read_arrays(folder / "checkpoint.npz")
    kept = {name: np.array(x).tobytes() for name, x in arrays.items() if "seconds/" not in name}
    return kept | {"metrics.csv": (folder / "metrics.csv").read_bytes()}


def main() -> None:
    """Prints a row for each agent, and fails if any run differs."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", folder)
        jobs = [
            pool.submit(trial, x, Path(folder, str(n)), _KILLS, n) for n, x in enumerate(COMMANDS)
        ]
        print_row("command", "kills", "in a write", "equal to an unbroken run", is_header=True)
        for command, job in zip(COMMANDS, jobs, strict=True):
            print_row(command, *job.result())
    sys.exit(not all(job.result()[2] for job in jobs))


if __name__ == "__main__":
    main()
