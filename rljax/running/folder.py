"""The run folder: config, metrics, checkpoint, summary, values and pictures."""

import contextlib
import functools
import logging
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from rljax import user_code
from rljax.errors import InputError
from rljax.running import checkpoint, cluster, config, warm_start
from rljax.running.shelf import Shelf
from rljax.running.sweep import snapshot
from rljax.running.sweep.history import Columns
from rljax.running.sweep.runner import Runner
from rljax.running.tables import to_csv
from rljax.system import files

CHECKPOINT, METRICS, SUMMARY = checkpoint.FILE_NAME, "metrics.csv", "summary.json"
Q_TABLES, CURVE, VALUES = "q.npy", "learning_curve.png", "values.png"
_LOCK = ".lock"
_MAX_SHARE_SAVING = 0.05
_MAX_CHANGES_NAMED = 5
_LONGER = (
    "Resumed {} for a total of {:,} steps. Schedules now stretch over that length, so a rate that "
    "has decayed rises again."
)

logger = logging.getLogger("rljax")


def holds_run(path: str | os.PathLike[str] | None) -> bool:
    """Whether a run has been started in a folder."""
    return path is not None and (files.user_path(path) / config.FILE_NAME).exists()


def check(path: Path, wanted: config.Config, resume: bool) -> None:
    """Refuses a folder in which a run with the `wanted` settings would overwrite something."""
    files.refuse_file(path)
    if not (path / config.FILE_NAME).exists():
        for name in CHECKPOINT, METRICS, SUMMARY, Q_TABLES, CURVE, VALUES:
            if (path / name).exists():
                raise InputError(
                    f"{path} has a {name} but no {config.FILE_NAME}; use another folder"
                )
    elif not resume:
        raise InputError(f"{path} already holds a run; resume it, or use another folder")
    else:
        _require_as_saved(path, wanted)


def _require_as_saved(path: Path, wanted: config.Config) -> None:
    saved = config.read(path)
    if changes := config.differences(saved, wanted | {"code": {}}):
        raise InputError(f"cannot resume {path} with other settings: {'; '.join(changes)}")
    # Nothing is kept of a run that failed before its first checkpoint, so its code may be mended.
    has_results = (path / CHECKPOINT).exists() or (path / SUMMARY).exists()
    if has_results and (changes := config.code_changes(saved, wanted)):
        if len(changes) > _MAX_CHANGES_NAMED:
            changes[_MAX_CHANGES_NAMED:] = [f"and {len(changes) - _MAX_CHANGES_NAMED} more"]
        raise InputError(
            f"cannot resume {path} with other code: {'; '.join(changes)}. Use another folder or, "
            "if that changes no result, add --allow_code_changes (allow_code_changes=True)"
        )


@contextlib.contextmanager
def claimed(path: Path, wanted: config.Config, resume: bool) -> Iterator[None]:
    """Checks and makes the folder, and keeps other processes out of it."""
    check(path, wanted, resume)  # So that a refused folder is left without even a lock file.
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another process is training in {path}") from None
    with lock:
        check(path, wanted, resume)
        yield


class RunFolder:
    """Keeps one runner's files up to date. Of several processes, the leader does the writing."""

    def __init__(
        self, path: Path, runner: Runner, env_name: str, code: config.Code, allow_code_changes: bool
    ) -> None:
        """`code` is the record from before the runner traced anything."""
        self.path, self._runner, self.env_name = path, runner, env_name
        self._code, self._allow_code_changes = code, allow_code_changes
        self._run_id, self._columns = "", list[str]()
        self._shelf = Shelf(path, runner, "")
        self._next_checkpoint: float | None = None

    @contextlib.contextmanager
    def opened(self, resume: bool) -> Iterator[None]:
        """Claims the folder, and starts a run in it or restores one."""
        runner = self._runner
        self._code = _without_varying(self._code, self._code, config.code_of(runner.grid))
        wanted = config.settings(runner.grid, runner.budget, with_code=False)
        wanted["code"] = {} if self._allow_code_changes else self._code
        if resume and holds_run(self.path):  # It may be made longer.
            wanted["total_steps"] = min(
                wanted["total_steps"], config.read(self.path)["total_steps"]
            )
        claim = claimed(self.path, wanted, resume)
        with claim if cluster.is_leader() else contextlib.nullcontext():
            self._run_id, is_begun = cluster.from_leader(cluster.is_leader() and self._begin())
            self._shelf = Shelf(self.path, runner, self._run_id)
            runner.shelve, runner.unshelve = self._shelf.put, self._shelf.take
            is_longer = is_begun and self._restore()
            self.path.mkdir(parents=True, exist_ok=True)
            cluster.exchange(None)  # So that a folder which any process refuses stays as it was.
            if is_longer:
                self._lengthen()
            if cluster.is_leader():
                self._rewrite_metrics()
                self._adopt_code()
                if resume:
                    logger.info(
                        _LONGER.format(self.path, runner.budget.total_steps)
                        if is_longer
                        else self._resumed(is_begun)
                    )
            try:
                yield
            finally:
                with contextlib.suppress(OSError, InputError):  # Why the run ended must show.
                    self._forget_what_varies()

    def log(self, rows: Columns) -> None:
        """Appends rows of metrics. An environment's `info` may have added a column."""
        if cluster.is_leader() and list(rows) != self._columns:
            self._rewrite_metrics()
        elif cluster.is_leader():
            with files.naming_errors(self.path / METRICS), (self.path / METRICS).open("ab") as file:
                file.write(to_csv(rows))

    def save(self) -> None:
        """Saves a checkpoint."""
        checkpoint.save(self.path, self._runner, self._run_id, self._shelf.steps)
        if cluster.is_leader():
            self._shelf.tidy()

    def save_if_due(self) -> None:
        """Saves a checkpoint if enough time has passed since the last."""
        now, interval = time.monotonic(), self._runner.resources.checkpoint_seconds
        self._next_checkpoint = self._next_checkpoint or now + interval
        if cluster.from_leader(now >= self._next_checkpoint and not self._runner.done):
            self.save()
            self._forget_what_varies()
            cost = time.monotonic() - now
            # With no interval, the user has asked for every chunk at any cost.
            self._next_checkpoint = now + (interval and max(interval, cost / _MAX_SHARE_SAVING))

    def _begin(self) -> list[Any]:
        """Writes the config of a new run. Returns its digest, and whether there is a checkpoint."""
        is_begun = (self.path / CHECKPOINT).exists()
        if not is_begun:
            if (self.path / SUMMARY).exists():
                raise InputError(
                    f"{self.path} has results but has lost its {CHECKPOINT}; use another folder"
                )
            content = config.build(self._runner.grid, self._runner.budget, self.env_name)
            if self._runner.initial_params:
                warm_start.save(self.path, self._runner)
                content["has_initial_params"] = True
            files.write_json(self.path / config.FILE_NAME, content | {"code": self._code})
        return [config.read(self.path)["run_id"], is_begun]

    def _restore(self) -> bool:
        """Reads the checkpoint. Says whether it is of shorter runs than are now wanted."""
        read = functools.partial(checkpoint.read, self.path, self._run_id)
        shelved = read("shelved".__eq__).get("shelved", np.zeros((0, 2), int))
        self._shelf.steps = dict(shelved.tolist())
        if is_longer := snapshot.restore(self._runner, read):
            self._shelf.require_all()
        return is_longer

    def _lengthen(self) -> None:
        runner = self._runner
        if cluster.is_leader():
            lengths = {"total_steps": runner.budget.total_steps}
            config.amend(self.path, **lengths, earlier_total_steps=runner.earlier_steps)
            (self.path / SUMMARY).unlink(missing_ok=True)
        runner.rewind()
        self.save()

    def _resumed(self, is_begun: bool) -> str:
        runner = self._runner
        if not is_begun:
            return f"{self.path} has no checkpoint, so it begins afresh."
        if runner.done:
            return f"Resumed {self.path}, in which every run is already over."
        over = f", with {runner.first_run:,} of {len(runner.grid.runs):,} runs over"
        return f"Resumed {self.path} from step {runner.steps:,}{over if runner.first_run else ''}."

    def _adopt_code(self) -> None:
        """Records the code that goes on, where a change was allowed or there was no record."""
        saved = config.read(self.path)
        if changes := config.code_changes(saved, {"code": self._code}):
            allowed = [*saved.get("allowed_code_changes", []), *changes]
            code = _without_varying(self._code, saved["code"], saved["code"])
            config.amend(self.path, code=code, allowed_code_changes=allowed)
        elif "code" not in saved and any(self._code.values()):
            config.amend(self.path, code=self._code)

    def _forget_what_varies(self) -> None:
        """A value that has changed during training is a counter, a log or a cache."""
        if cluster.is_leader() and any(self._code.values()):
            saved = config.read(self.path)["code"]
            code = _without_varying(saved, self._code, config.code_of(self._runner.grid))
            if code != saved:
                config.amend(self.path, code=code)

    def _rewrite_metrics(self) -> None:
        """Rows that were logged after the checkpoint will come again, so the file starts over."""
        history, size = self._runner.history, self._runner.layout.wave_size
        with files.replacing(self.path / METRICS) as file:
            file.write(to_csv(header := history.table(slice(0)), header=True))
            for first in range(0, len(history.rows), size):
                file.write(to_csv(history.table(slice(first, first + size))))
        self._columns = list(header)


def _without_varying(code: config.Code, before: config.Code, after: config.Code) -> config.Code:
    return {
        part: user_code.without_varying(record, before.get(part, {}), after.get(part, {}))
        for part, record in code.items()
    }
