"""The whole states of waves that are not under way, from which their runs can be made longer."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from rljax.errors import InputError
from rljax.running import checkpoint
from rljax.running.sweep import snapshot
from rljax.running.sweep.runner import Runner
from rljax.system import files, ram

# A wave's first run, its steps, and the process that saved its share.
_NAME = re.compile(rf"state-(\d+)-(\d+)-(\d+)\.npz({re.escape(files.PARTIAL_SUFFIX)})?")
_MOST_RUNS, _MOST_BYTES = 256, 2 * 10**9  # For which states are kept unasked.


class Shelf:
    """The checkpoint says which files count, so a kill between the two loses nothing."""

    def __init__(self, folder: Path, runner: Runner, run_id: str) -> None:
        self._folder, self._runner, self._run_id = folder, runner, run_id
        self.steps: dict[int, int] = {}  # How far each wave had come, by its first run.

    def put(self) -> None:
        """Saves the current wave: always if it is to go on, and otherwise if that is wanted."""
        runner = self._runner
        self.steps.pop(runner.first_run, None)
        if runner.steps < runner.budget.total_steps or self._is_wanted():
            name = f"state-{runner.first_run}-{runner.steps}-{jax.process_index()}.npz"
            arrays = {"run_id": np.array(self._run_id), **snapshot.capture_blocks(runner)}
            files.write_arrays(self._folder / name, arrays)
            self.steps[runner.first_run] = runner.steps

    def take(self) -> bool:
        """Restores the current wave, if it is here."""
        runner = self._runner
        if runner.first_run not in self.steps:
            return False
        runner.steps = self.steps[runner.first_run]
        snapshot.restore_blocks(runner, functools.partial(self._read, runner.first_run))
        return True

    def require_all(self) -> None:
        """Refuses to go on with finished runs whose states are gone."""
        runner, size = self._runner, self._runner.layout.wave_size
        for first in range(0, runner.first_run, size):
            if not (self._paths(first) or runner.history.diverged[first : first + size].all()):
                raise InputError(
                    f"{self._folder} holds no replay or optimizer of its finished runs, so they "
                    "cannot be made longer; start new runs from their parameters with init_from"
                )

    def tidy(self) -> None:
        """Deletes the files that a newer checkpoint no longer names."""
        for path in self._folder.glob("state-*"):
            found = _NAME.fullmatch(path.name)
            if found and (found[4] or self.steps.get(int(found[1])) != int(found[2])):
                path.unlink(missing_ok=True)

    def _paths(self, first_run: int) -> list[Path]:
        return sorted(self._folder.glob(f"state-{first_run}-{self.steps.get(first_run)}-*.npz"))

    def _read(self, first_run: int, is_wanted: Callable[[str], bool]) -> dict[str, Any]:
        parts = (checkpoint.read_file(x, self._run_id, is_wanted) for x in self._paths(first_run))
        return {name: array for part in parts for name, array in part.items()}

    def _is_wanted(self) -> bool:
        """By default, if that takes little time, and no more room than a checkpoint or 2 GB."""
        runner, count = self._runner, len(self._runner.grid.runs)
        if runner.resources.keep_state is not None:
            return runner.resources.keep_state
        size = count * max(ram.taken_by(group.carry) for group in runner.groups.values())
        return count <= _MOST_RUNS and (size <= _MOST_BYTES or count <= runner.layout.wave_size)
