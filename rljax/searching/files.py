"""A search's folder: search.json, best.flags, trials.csv and search.png."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rljax.errors import InputError
from rljax.reporting import plots
from rljax.running import config
from rljax.running.describe import describe
from rljax.running.sweep.grid import find_swept
from rljax.running.sweep.history import identity_columns
from rljax.running.tables import to_csv
from rljax.searching.results import SearchResult
from rljax.system import files

SETTINGS, FLAGS, TRIALS, PICTURE = "search.json", "best.flags", "trials.csv", "search.png"


def begin(folder: Path, wanted: dict[str, Any], resume: bool) -> None:
    """Records what is searched, or refuses a folder in which something would be overwritten."""
    files.refuse_file(folder)
    if not (folder / SETTINGS).exists():
        for name in config.FILE_NAME, FLAGS, TRIALS, PICTURE, "best", "stage_1":
            if (folder / name).exists():
                raise InputError(f"{folder} has a {name} but no {SETTINGS}; use another folder")
        files.write_json(files.make_folder(folder) / SETTINGS, wanted)
    elif not resume:
        raise InputError(f"{folder} already holds a search; resume it, or use another folder")
    elif changes := differences(folder, wanted):
        raise InputError(f"cannot resume {folder} with other settings: {'; '.join(changes)}")


def differences(folder: Path, wanted: dict[str, Any]) -> list[str]:
    """Words for each of the `wanted` settings that the folder's search does not have."""
    try:
        return config.differences(dict(json.loads(files.read_text(folder / SETTINGS))), wanted)
    except (ValueError, TypeError) as error:
        raise InputError(f"{folder / SETTINGS} is damaged") from error


def write(folder: Path, found: SearchResult, flags: Mapping[str, Any]) -> None:
    """Writes the best settings, every trial, and the picture."""
    lines = [f"# {found.summary()}", *_flag_lines(found, flags)]
    files.write_bytes(folder / FLAGS, "".join(f"{line}\n" for line in lines).encode())
    columns = identity_columns([trial.settings for trial in found.trials], [0])
    table = {"trial": columns["run"]} | {name: columns[name] for name in found.best}
    for stage in range(max(len(trial.scores) for trial in found.trials)):
        scores = [[*trial.scores[stage:], np.nan][0] for trial in found.trials]
        table[f"stage_{stage + 1}"] = np.array(scores, np.float32)
    files.write_bytes(folder / TRIALS, to_csv(table, header=True))
    plots.save(found.plot(), folder / PICTURE)


def _flag_lines(found: SearchResult, flags: Mapping[str, Any]) -> Iterator[str]:
    """Every setting that has an effect, so that no preset can change the run."""
    agent, env = found.agent, found.result.runs[0].env
    own = config.spelled(type(agent), describe(agent))
    used = {name: x for name, x in own.items() if name not in agent.unused_settings()}
    swept = {name: find_swept(agent, env, name) for name in found.best}
    of_env = [f"{x.name}={_spell(found.best[n])}" for n, (is_env, x) in swept.items() if is_env]
    given = {**flags, **used, "env_param": [*flags.get("env_param", []), *of_env]}
    for name, value in given.items():
        for each in value if name == "env_param" else [value]:
            yield f"--{name.rstrip('_')}={_spell(each)}"


def _spell(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
