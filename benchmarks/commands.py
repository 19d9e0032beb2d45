"""Running and timing whole commands, each in a process of its own."""

import csv
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple


class Outcome(NamedTuple):
    """What one of our scripts did."""

    seconds: float  # The whole command, from start to exit.
    summary: dict[str, Any]
    metrics: list[dict[str, str]]

    @property
    def steps_per_second(self) -> float:
        """Training speed over all runs, without compiling or evaluating."""
        return sum(run["steps"] for run in self.summary["runs"]) / self.summary["seconds"]["train"]


def run(arguments: list[str], **environment: str) -> tuple[float, str]:
    """Returns a command's wall time and what it printed."""
    started = time.perf_counter()
    output = subprocess.check_output(arguments, text=True, env=os.environ | environment)
    return time.perf_counter() - started, output


def run_script(command: str, cache: str | None = None) -> Outcome:
    """Runs `python -m experiments.COMMAND`, with no compiled programs but those in `cache`."""
    with tempfile.TemporaryDirectory() as folder:
        arguments = [sys.executable, "-m", *shlex.split(f"experiments.{command}")]
        seconds, _ = run(
            [*arguments, f"--out={folder}/run"], JAX_COMPILATION_CACHE_DIR=cache or folder
        )
        summary = json.loads(Path(folder, "run", "summary.json").read_bytes())
        with Path(folder, "run", "metrics.csv").open(encoding="utf-8") as metrics:
            return Outcome(seconds, summary, list(csv.DictReader(metrics)))
