"""Starting new runs from the parameters of others."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rljax.errors import InputError
from rljax.running import checkpoint, config, migrations
from rljax.running.describe import describe
from rljax.running.sweep import snapshot
from rljax.running.sweep.grid import count_points
from rljax.running.sweep.hosts import statistics_of
from rljax.running.sweep.results import Result, RunResult
from rljax.running.sweep.runner import Runner
from rljax.system import files
from rljax.types import PyTree

FILE_NAME = "initial_params.npz"  # A copy, so that resuming does not need the source.
# These change what weights mean, and not their shapes.
_MEANINGS = (
    "activation",
    "scale_observations",
    "head",
    "min_return",
    "max_return",
    "features",
    "observation_scales",
)

type Source = str | os.PathLike[str] | RunResult | Result


def read(source: Source, runner: Runner) -> None:
    """Gives each run its first parameters: the only ones, or those of its number or seed."""
    arrays, seeds, agents = _arrays_of(source)
    runs, statistics = runner.grid.runs, snapshot.read_statistics(arrays)
    for run in runs:
        if len(seeds) in (1, len(runs)):
            number = run.number % len(seeds)
        elif seeds.count(run.seed) == 1:
            number = seeds.index(run.seed)
        else:
            raise InputError(
                f"init_from has {len(seeds)} runs, and none or several of them have the seed "
                f"{run.seed}; train as many runs, or give one run"
            )
        for name in filter(agents[number].__contains__, _MEANINGS):
            before, now = agents[number][name], describe(getattr(run.variant.agent, name, None))
            if before != now and hasattr(run.variant.agent, name):
                raise InputError(f"init_from was trained with {name}={before}, and not {now}")
        runner.initial_params[run.number] = _fitting(
            arrays, number, runner.params_shapes(run.number)
        )
        if number in statistics:
            runner.initial_statistics[run.number] = statistics[number]


def count_runs(source: Source) -> int:
    """The runs that a source has."""
    return len(_arrays_of(source)[1])


def save(folder: Path, runner: Runner) -> None:
    """Copies the first parameters into a new run folder."""
    statistics = snapshot.as_bytes(runner.initial_statistics)
    arrays = snapshot.named({"params": runner.initial_params, "statistics": statistics})
    files.write_arrays(folder / FILE_NAME, arrays)


def read_saved(folder: Path, runner: Runner) -> None:
    """Gives the runs the copy in their folder."""
    arrays = files.read_arrays(folder / FILE_NAME)
    runner.initial_params = snapshot.read_params(
        arrays, len(runner.grid.runs), runner.params_shapes
    )
    runner.initial_statistics = snapshot.read_statistics(arrays)


def _arrays_of(source: Source) -> tuple[Mapping[str, Any], list[int], list[dict[str, Any]]]:
    """The parameters by name, and each run's seed and agent."""
    if isinstance(source, RunResult | Result):
        runs = source.runs if isinstance(source, Result) else [source]
        statistics = snapshot.as_bytes([statistics_of(run.env) for run in runs])
        params = [run.require_params() for run in runs]
        arrays = snapshot.named({"params": params, "statistics": statistics})
        agents = [describe(run.agent) for run in runs]
        return {n: np.asarray(x) for n, x in arrays.items()}, [run.seed for run in runs], agents
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"init_from must be a run folder or a run, not {type(source).__name__}")
    saved = config.read(folder := files.user_path(source))
    if not (folder / checkpoint.FILE_NAME).exists():
        raise InputError(f"{folder} has no checkpoint to take parameters from")
    wanted = "params/", "statistics/"
    arrays = checkpoint.read(folder, saved["run_id"], lambda name: name.startswith(wanted))
    variants = count_points([axis["values"] for axis in saved["sweep"]], saved["sweep_is_listed"])
    swept = {config.swept_field(saved, axis["name"])[1] for axis in saved["sweep"]}
    shared = {name: x for name, x in saved["agent"].items() if name not in swept}
    seeds = saved["seeds"] * variants
    return arrays, seeds, [shared] * len(seeds)


def _fitting(arrays: Mapping[str, Any], number: int, like: PyTree) -> PyTree:
    prefix = f"params/{number}"
    own = {name: x for name, x in arrays.items() if f"{name}/".startswith(f"{prefix}/")}
    if not own:
        raise InputError(f"run {number} of init_from has no parameters")
    unused = dict(own)
    for name, spec in snapshot.named({prefix: like}).items():
        saved, short = migrations.saved_name(name, own), name.removeprefix(prefix)[1:] or "params"
        if saved is None and migrations.added_array(name, (), float) is None:
            raise InputError(f"init_from does not fit this agent: it lacks {short}")
        if saved and (shape := unused.pop(saved).shape) != spec.shape:
            raise InputError(
                f"init_from does not fit this agent: its {short} is {list(shape)}, and this agent "
                f"needs {list(spec.shape)}"
            )
    for name in unused:
        raise InputError(
            f"init_from does not fit this agent, which has no {name.split('/', 2)[-1]}"
        )
    return snapshot.read_params(own, number + 1, lambda _: like)[number]
