"""The files of a run folder that present its results."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rljax._xla import tracing
from rljax.reporting import plots, value_plots, values
from rljax.running.describe import describe
from rljax.running.folder import CURVE, Q_TABLES, SUMMARY, VALUES
from rljax.running.sweep.results import Result
from rljax.system import files


def write_results(
    path: Path, result: Result, env_name: str, draw_curves: Callable[[Result, str], Any]
) -> None:
    """Writes the summary, the values if there is a table of them, and the pictures."""
    fields = "seed", "hyperparameters", "status", "steps", "updates", "eval_return", "cause"
    runs = [{name: describe(getattr(run, name)) for name in fields} for run in result.runs]
    files.write_json(path / SUMMARY, {"runs": runs, "seconds": result.seconds})
    with tracing.afresh():  # The values come from the agent's code.
        q, shown = values.stacked_q(result), values.first_shown(result)
    if q is not None:
        with files.replacing(path / Q_TABLES) as file:
            np.save(file, q)
    title = f"{type(result.runs[0].agent).__name__} on {env_name}"
    figures = {CURVE: draw_curves(result, title)}
    if shown:
        figures[VALUES] = value_plots.draw_values(shown, title)
    for name, figure in figures.items():
        plots.save(figure, path / name)
