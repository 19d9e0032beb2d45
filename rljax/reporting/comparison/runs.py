"""Gathering the runs of many folders under the names of their agents and environments."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rljax import agents, envs
from rljax.errors import InputError
from rljax.reporting.comparison.labels import Described, Label, label_all, left_out
from rljax.reporting.comparison.repeats import Saved, without_repeats
from rljax.reporting.comparison.versions import code_versions
from rljax.running import config, records
from rljax.running.describe import describe, without_digests
from rljax.running.folder import CHECKPOINT, METRICS, SUMMARY
from rljax.running.sweep.results import Result, RunResult
from rljax.settings import settings_of
from rljax.system.files import user_path

type Folder = str | os.PathLike[str] | Result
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
    sources = list(
        {(name, id(x) if isinstance(x, Result) else x): x for name, x in _sources(folders)}.items()
    )
    read = [(name, *_read(number, source)) for number, ((name, _), source) in enumerate(sources, 1)]
    paths = [source for _, source in sources if isinstance(source, Path)]
    notes = [_note_on_lost_metrics(path) for path in paths if _has_lost_metrics(path)]
    versions = code_versions([(name, saved) for name, _, saved, _ in read])
    found = []
    for (name, path, saved, result), code in zip(read, versions, strict=True):
        for number, (run, curves) in enumerate(zip(result.runs, _curves(result), strict=True)):
            preset = saved["presets"][number // len(saved["seeds"])] if saved["presets"] else {}
            described = _described(saved, run.hyperparameters, preset, code, name)
            logging = saved.get("num_logs"), saved.get("num_evals")
            found.append((*described, Saved(path, logging, run, curves)))
    env_labels = label_all([env for _, env, _ in found], [None] * len(found))
    agent_settings = [agent for agent, *_ in found]
    agent_labels = label_all(agent_settings, env_labels)

    entries = zip(agent_labels, env_labels, (saved for *_, saved in found), strict=True)
    kept, repeats = without_repeats(entries)
    runs = [Run(agent, env, saved.outcome, saved.curves) for agent, env, saved in kept]
    return runs, repeats + notes + left_out(agent_settings, agent_labels)


def _read(number: int, source: Path | Result) -> tuple[Path, config.Config, Result]:
    """What to call a source in a note, its config, and its runs."""
    if isinstance(source, Path):
        return source, *records.read(source)
    return Path(f"result {number}"), json.loads(json.dumps(source.describe())), source


def _has_lost_metrics(path: Path) -> bool:
    has_results = (path / SUMMARY).exists() or (path / CHECKPOINT).exists()
    return has_results and not (path / METRICS).exists()


def _note_on_lost_metrics(path: Path) -> str:
    """The summary still has the scores. Without that too, nothing says how the runs did."""
    cure = "resuming it writes that again"
    if not (path / SUMMARY).exists():
        raise InputError(f"{path} has lost its {METRICS}; {cure}")
    return f"{path} has lost its {METRICS}, so its runs have scores but no curves; {cure}."


def _sources(folders: Folders) -> Iterator[tuple[str | None, Path | Result]]:
    """Each result and run folder, with the name that its agent was given, if any."""
    entries: Any = folders.items() if isinstance(folders, Mapping) else folders
    entries = [entries] if isinstance(entries, str | os.PathLike | Result) else list(entries)
    if not entries:
        raise InputError("name at least one run folder")
    for entry in entries:
        name, places = entry if isinstance(entry, tuple) else (None, entry)
        for place in [places] if isinstance(places, str | os.PathLike | Result) else places:
            if isinstance(place, Result):
                yield name, place
                continue
            path = user_path(place)
            paths = list(_search(path, set()))
            if not paths:
                raise InputError(f"{path} is not a run folder, and holds none")
            yield from ((name, Path(os.path.relpath(p))) for p in paths)


def _search(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """The run folders at or under a folder. `rglob` would skip links."""
    if not folder.is_dir() or folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    if (folder / config.FILE_NAME).is_file() and _is_run_folder(folder):
        yield folder
    for child in sorted(folder.iterdir()):
        yield from _search(child, seen)


def _is_run_folder(folder: Path) -> bool:
    """Other programs write a config.json too. One of rljax's counts even if it is damaged."""
    if any((folder / name).exists() for name in (METRICS, CHECKPOINT)):
        return True
    text = (folder / config.FILE_NAME).read_bytes()
    return b'"format_version"' in text and b'"env_name"' in text


def _described(
    saved: config.Config,
    swept: dict[str, Any],
    preset: dict[str, Any],
    code: dict[str, dict[str, str]],
    name: str | None,
) -> tuple[Described, Described]:
    """A run's agent and environment."""
    own: dict[str, dict[str, Any]] = {"agent": {}, "env": {}}
    for setting, value in swept.items():
        part, field = config.swept_field(saved, setting)
        own[part][field] = describe(value)
    # The version of the code stands for the digests of the user's functions.
    agent, env = without_digests([saved["agent"] | preset, saved["env"]], "@")
    agent |= own["agent"] | {"total_steps": saved["total_steps"]} | code["agent"]
    kind = str(saved["agent"].get("class"))
    known = settings_of(getattr(agents, kind)) if kind in agents.__all__ else {}
    defaults = {field: describe(setting.default) for field, setting in known.items()}
    env_name = envs.full_name(saved["env_name"].removeprefix("./"))
    return (
        Described(name or kind, agent, own["agent"], defaults | {"code": None}),
        Described(env_name, env | own["env"] | code["env"], own["env"], {"code": None}),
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
