"""Reading a run folder's config, metrics and summary. Nothing is built, imported or run."""

import csv
import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np

from rljax.errors import InputError
from rljax.running import checkpoint, config
from rljax.running.folder import METRICS, SUMMARY
from rljax.running.sweep.grid import list_points
from rljax.running.sweep.history import COUNTS, Columns, identity_columns
from rljax.running.sweep.results import Result, RunResult


def read(folder: Path) -> tuple[config.Config, Result]:
    """The config, and the results so far. Their runs have no agent, environment or parameters."""
    saved = config.read(folder)
    axes = {axis["name"]: map(_as_setting, axis["values"]) for axis in saved["sweep"]}
    each = list_points(axes.values(), saved["sweep_is_listed"])
    points = [dict(zip(axes, point, strict=True)) for point in each]
    outcomes, seconds = _read_summary(folder / SUMMARY, len(points) * len(saved["seeds"]))
    # Read before the metrics, which are then never behind it.
    ends = checkpoint.read_statuses(folder) if None in outcomes else {}
    metrics = _read_metrics(folder / METRICS, identity_columns(points, saved["seeds"]))
    names = itertools.product(points, saved["seeds"])
    last_rows = {run: row for row, run in enumerate(metrics["run"].tolist())}
    runs = []
    for number, ((point, seed), outcome) in enumerate(zip(names, outcomes, strict=True)):
        if outcome is None:  # The process was killed, or is still at work.
            outcome = _outcome_so_far(metrics, last_rows.get(number), ends.get(number))
        status, steps, updates, score, cause = outcome
        runs.append(RunResult(seed, point, status, steps, updates, score, cause=cause))
    return saved, Result(runs, metrics, seconds, lambda: saved)


def _as_setting(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _read_metrics(path: Path, identity: Columns) -> Columns:
    try:
        text = path.read_text("utf-8-sig") if path.exists() else "run\n"
        # A last line without its end is still being written.
        header, *rows = filter(any, csv.reader(text[: text.rfind("\n") + 1].splitlines(True)))
        cells = dict(
            zip(header, np.array(rows, object).reshape(len(rows), len(header)).T, strict=True)
        )
        numbers = {
            name: np.where(column == "", np.nan, column).astype(int if name in COUNTS else "f4")
            for name, column in cells.items()
            if name not in identity
        }
        run = cells["run"].astype(np.uint32)
        return {name: column[run] for name, column in identity.items()} | numbers
    except ValueError, LookupError, OverflowError, csv.Error:
        raise InputError(f"{path} is damaged, or was saved again by another program") from None


def _read_summary(path: Path, count: int) -> tuple[list[Any], dict[str, float]]:
    """Each run's outcome, or None where it was not over; and the seconds."""
    if not path.exists():
        return [None] * count, {}
    try:
        summary = json.loads(path.read_bytes())
        outcomes = [_outcome(run) for run, _ in zip(summary["runs"], range(count), strict=True)]
        return outcomes, dict(summary["seconds"])
    except ValueError, LookupError, TypeError:
        raise InputError(f"{path} is damaged, or is from another run than its config") from None


def _outcome(run: dict[str, Any]) -> tuple[Any, ...] | None:
    if run["status"] not in ("finished", "diverged"):
        return None
    score = float(run["eval_return"]) if run["status"] == "finished" else None
    return run["status"], int(run["steps"]), int(run["updates"]), score, run.get("cause")


def _outcome_so_far(metrics: Columns, row: int | None, end: str | None) -> tuple[Any, ...]:
    last = {name: column[row].item() for name, column in metrics.items() if row is not None}
    counts, score = (last.get("step", 0), last.get("updates", 0)), last.get("eval_return", np.nan)
    if end == "finished" and np.isfinite(score):
        return end, *counts, score, None
    return "diverged" if end == "diverged" else "interrupted", *counts, None, None
