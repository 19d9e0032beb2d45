"""Seeds that several folders hold. A copy counts once, and a run with other results stays."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rljax.reporting.comparison.labels import Label
from rljax.running.sweep.results import RunResult


class Saved(NamedTuple):
    """One run, as its folder has it."""

    path: Path
    logging: Any  # Two runs' curves can be compared only if this is the same.
    outcome: RunResult
    curves: dict[str, tuple[np.ndarray, np.ndarray]]


type Entry = tuple[Label, Label, Saved]  # With the names of its agent and its environment.


def without_repeats(entries: Iterable[Entry]) -> tuple[list[Entry], list[str]]:
    """The runs that count, and notes on the folders that repeat seeds."""
    batches: dict[tuple[Label, Label, Path], list[Saved]] = {}
    for agent, env, run in entries:
        batches.setdefault((agent, env, run.path), []).append(run)

    # Under one name and on one environment, there is a cell of seeds for each set of results.
    cells: dict[tuple[Label, Label], dict[Label, dict[int, Saved]]] = {}
    notes = []
    for (agent, env, path), runs in batches.items():
        homes = cells.setdefault((agent, env), {agent: {}})
        cell = next((cell for cell in homes.values() if _fit(runs, cell)), None)
        if cell is None:
            cell = homes[agent._replace(settings=(*agent.settings, ("folder", str(path))))] = {}
            notes.append(f"{path} repeats seeds with other results, so it is kept apart.")
        elif any(run.outcome.seed in cell for run in runs):
            notes.append(f"{path} repeats seeds of an earlier folder; each counts once.")
        for run in runs:
            cell[run.outcome.seed] = max(run, cell.get(run.outcome.seed, run), key=_progress)
    kept = [
        (agent, env, run)
        for (_, env), homes in cells.items()
        for agent, cell in homes.items()
        for run in cell.values()
    ]
    return kept, list(dict.fromkeys(notes))


def _fit(runs: list[Saved], cell: dict[int, Saved]) -> bool:
    return all(_is_copy(run, cell[run.outcome.seed]) for run in runs if run.outcome.seed in cell)


def _progress(run: Saved) -> tuple[bool, int, int]:
    return run.outcome.status != "interrupted", run.outcome.steps, len(run.curves)


def _is_copy(first: Saved, second: Saved) -> bool:
    """Whether two runs are the same, as far as both have come."""
    ends = [(x.status, x.steps, x.eval_return) for x in (first.outcome, second.outcome)]
    if ends[0] != ends[1] and all(status != "interrupted" for status, *_ in ends):
        return False
    shared = first.curves.keys() & second.curves.keys() if first.logging == second.logging else ()
    return all(
        np.array_equal(one[: len(other)], other[: len(one)])
        for name in shared
        for one, other in zip(first.curves[name], second.curves[name], strict=True)
    )
