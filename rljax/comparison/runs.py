"""Gathering the runs of many folders under the names of their agents and environments."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rljax import agents, envs
from rljax.comparison.labels import Described, Label, label_all, left_out
from rljax.describe import describe
from rljax.errors import InputError
from rljax.files import user_path
from rljax.io import config, records
from rljax.settings import settings_of
from rljax.sweep.results import Result, RunResult

type Folder = str | os.PathLike[str]
type Folders = Folder | Iterable[Folder | tuple[str, Folder]] | Mapping[str, Any]

CURVES = "eval_return", "episode_return"


class Run(NamedTuple):
    """One run, wherever it was saved."""

    agent: Label
    env: Label
    outcome: RunResult
    curves: dict[str, tuple[np.ndarray, np.ndarray]]  # Steps and values, for each of `CURVES`.


def collect(folders: Folders) -> tuple[list[Run], list[str]]:
    """Every run, and notes on repeats and on what the names leave out."""
    found = []
    for name, path in dict.fromkeys(_run_folders(folders)):
        saved, result = records.read(path)
        for run, curves in zip(result.runs, _curves(result), strict=True):
            found.append((*_described(saved, run.hyperparameters, name), path, run, curves))
    env_labels = label_all([env for _, env, *_ in found], [None] * len(found))
    described = [agent for agent, *_ in found]
    agent_labels = label_all(described, env_labels)

    runs: dict[tuple[Label, Label, int], Run] = {}
    repeating: dict[Path, None] = {}
    for agent, env, (*_, path, outcome, curves) in zip(
        agent_labels, env_labels, found, strict=True
    ):
        if earlier := runs.get(key := (agent, env, outcome.seed)):
            repeating[path] = None
        if not earlier or _progress(outcome) >= _progress(earlier.outcome):
            runs[key] = Run(agent, env, outcome, curves)
    notes = [
        f"{path} repeats seeds of an earlier folder; each counts once, by its last longest run."
        for path in repeating
    ]
    return list(runs.values()), notes + left_out(described, agent_labels)


def _progress(run: RunResult) -> tuple[bool, int]:
    return run.status != "interrupted", run.steps


def _run_folders(folders: Folders) -> Iterator[tuple[str | None, Path]]:
    """Each run folder, with the name that its agent was given, if any."""
    entries: Any = folders.items() if isinstance(folders, Mapping) else folders
    entries = [entries] if isinstance(entries, str | os.PathLike) else list(entries)
    if not entries:
        raise InputError("name at least one run folder")
    for entry in entries:
        name, places = entry if isinstance(entry, tuple) else (None, entry)
        for place in [places] if isinstance(places, str | os.PathLike) else places:
            path = user_path(place)
            paths = list(_search(path, set()))
            if not paths:
                raise InputError(f"{path} is not a run folder, and holds none")
            yield from ((name, Path(os.path.relpath(p))) for p in paths)


def _search(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """The run folders at or under a folder. `rglob` would skip links."""
    if not folder.is_dir() or folder.resolve() in seen:
        return
    is_named = not seen
    seen.add(folder.resolve())
    # Other programs write a config.json too.
    if (folder / config.FILE_NAME).exists() and (is_named or (folder / records.METRICS).exists()):
        yield folder
    for child in sorted(folder.iterdir()):
        yield from _search(child, seen)


def _described(
    saved: config.Config, swept: dict[str, Any], name: str | None
) -> tuple[Described, Described]:
    """A run's agent and environment."""
    of_agent, of_env = {}, {}
    for setting, value in swept.items():
        field = f"{setting}_" if f"{setting}_" in saved["agent"] else setting
        if field in saved["agent"]:
            of_agent[field] = describe(value)
        else:
            of_env[setting.removeprefix("env.")] = describe(value)
    kind = str(saved["agent"].get("class"))
    own = settings_of(getattr(agents, kind)) if kind in agents.__all__ else {}
    defaults = {field: describe(setting.default) for field, setting in own.items()}
    settings = saved["agent"] | of_agent | {"total_steps": saved["total_steps"]}
    env_name = envs.full_name(saved["env_name"].removeprefix("./"))
    return (
        Described(name or kind, settings, of_agent, defaults),
        Described(env_name, saved["env"] | of_env, of_env, {}),
    )


def _curves(result: Result) -> list[dict[str, tuple[np.ndarray, np.ndarray]]]:
    metrics, count = result.metrics, len(result.runs)
    curves: list[dict[str, Any]] = [{} for _ in range(count)]
    for name in metrics.keys() & CURVES:
        rows = np.flatnonzero(np.isfinite(metrics[name]))
        rows = rows[metrics["run"][rows].argsort(kind="stable")]
        starts = np.searchsorted(metrics["run"][rows], np.arange(1, count))
        for curve, own in zip(curves, np.split(rows, starts), strict=True):
            if len(own):
                curve[name] = metrics["step"][own], metrics[name][own]
    return curves
