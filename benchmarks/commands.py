"""Running and timing whole commands, each in a process of its own."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from absl import app, flags

import rljax

FIRST_SEED = 10_000  # Tuning uses seeds below 1,000.

_PEERS = flags.DEFINE_string("peers", ".peers", "The folder of the peers' environments.")
_BYTES_IN_RUSAGE_UNIT = 1 if sys.platform == "darwin" else 1024


class Process(NamedTuple):
    """What a command took and printed."""

    seconds: float  # From start to exit.
    peak_bytes: int
    output: str


class Outcome(NamedTuple):
    """What one of our scripts did."""

    process: Process
    result: rljax.Result

    @property
    def steps_per_second(self) -> float:
        """Training speed over all runs, without compiling or evaluating."""
        return sum(run.steps for run in self.result.runs) / self.result.seconds["train"]


def run(arguments: list[str], **environment: str) -> Process:
    """Runs a command to its end, and raises if it fails."""
    started = time.perf_counter()
    with subprocess.Popen(
        arguments, stdout=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), arguments)
    return Process(time.perf_counter() - started, usage.ru_maxrss * _BYTES_IN_RUSAGE_UNIT, output)


def script(command: str) -> list[str]:
    """The arguments of `python -m experiments.COMMAND`."""
    return [sys.executable, "-m", *shlex.split(f"experiments.{command}")]


def peer(module: str, *arguments: str, requirements: str | None = None) -> list[str]:
    """The command of a module in `peers/`. Its requirements file has its name, unless given."""
    python = Path(_PEERS.value, requirements or module, "bin", "python")
    if not python.exists():
        raise app.UsageError(f"{python} is missing: run make peers")
    return [str(python), "-m", f"benchmarks.peers.{module}", *arguments]


def run_script(command: str, cache: str | None = None, out: Path | None = None) -> Outcome:
    """Runs one of our scripts, with no compiled programs but those in `cache`."""
    with tempfile.TemporaryDirectory() as folder:
        out = out or Path(folder, "run")
        arguments = [*script(command), f"--out={out}"]
        process = run(arguments, JAX_COMPILATION_CACHE_DIR=cache or folder)
        return Outcome(process, rljax.load(out, policies=False))


def print_row(*cells: object, is_header: bool = False) -> None:
    """Prints a row of a Markdown table, at once."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    if is_header:
        print("|---" * len(cells) + "|")


def short(number: float) -> str:
    """Three digits, and k, M or G."""
    rounded = float(f"{number:.3g}")
    for unit, size in {"G": 1e9, "M": 1e6, "k": 1e3}.items():
        if rounded >= size:
            return f"{rounded / size:g}{unit}"
    return f"{rounded:g}"
