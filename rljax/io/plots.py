"""Pictures. Matplotlib is imported only to draw one."""

import importlib
import threading
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rljax import files
from rljax.sweep.results import Result, variant_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_LEGEND_ENTRIES = 20


def preload() -> None:
    """Imports Matplotlib in the background, for when training leaves a core free."""
    threading.Thread(target=importlib.import_module, args=["matplotlib.figure"]).start()


def new_figure(
    columns: int = 1, width: float = 5.5, height: float = 4, **options: Any
) -> tuple["Figure", Any]:
    """A figure and its row of axes, made without pyplot's global state."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width * columns, height), dpi=120, layout="constrained")
    axes = figure.subplots(1, columns, squeeze=False, **options)[0]
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def save(figure: "Figure", path: Path) -> None:
    """Writes a picture atomically, in the format that its suffix names."""
    # A user's label may hold a character that the font lacks.
    with files.replacing(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(file, format=path.suffix[1:])


def learning_curves(result: Result, title: str) -> "Figure":
    """Training and evaluation returns: for each variant, the mean and the middle half of seeds."""
    from matplotlib import colormaps

    figure, axes = new_figure(2, width=5, sharex=True, sharey=True)
    variants = result.by_variant()
    seeds = len(result.runs) // len(variants)
    colours = colormaps["tab10" if len(variants) <= 10 else "turbo"].resampled(
        max(10, len(variants))
    )
    panels = {"episode_return": "Training, with exploration", "eval_return": "Evaluation"}
    for axis, (column, name) in zip(axes, panels.items(), strict=True):
        for index, runs in enumerate(variants):
            steps, values = result.curve(column, slice(index * seeds, (index + 1) * seeds))
            text = variant_label(runs[0].hyperparameters)
            if diverged := sum(run.status == "diverged" for run in runs):
                text = f"{text} ({diverged} of {seeds} diverged)".strip()
            marker = "o" if column == "eval_return" or len(steps) == 1 else None
            draw_band(axis, steps, values, colours(index), label=text, marker=marker)
        steps_axis(axis).set_title(name)
    axes[0].set_ylabel("Return")
    detail = f": mean and middle half of {seeds} seeds" if seeds > 1 else ""
    return _labelled(figure, axes[1], title + detail)


def residual_curves(result: Result, title: str) -> "Figure":
    """The residual after each sweep of dynamic programming, for each variant."""
    figure, (axis,) = new_figure()
    for run, *_ in result.by_variant():
        sweeps = np.arange(1, run.updates + 1)
        axis.plot(sweeps, run.params.residuals, label=variant_label(run.hyperparameters))
    axis.set_yscale("symlog", linthresh=1e-12)  # An exact solution ends at zero.
    axis.set(xlabel="Sweeps", ylabel="Residual", ylim=(0, None))
    axis.locator_params("x", integer=True)
    axis.grid(alpha=0.3)
    return _labelled(figure, axis, title)


def _labelled(figure: "Figure", axis: Any, title: str) -> "Figure":
    lines = [line for line in axis.lines if not str(line.get_label()).startswith("_")]
    if 0 < len(lines) <= _MAX_LEGEND_ENTRIES:
        legend = figure.legend(handles=lines, loc="outside lower center", ncols=2, frameon=False)
        figure.set_figheight(figure.get_figheight() + 0.12 * len(lines))
        for entry in legend.get_texts():
            entry.set_parse_math(False)
    figure.suptitle(title, parse_math=False)
    return figure


def steps_axis(axis: Any) -> Any:
    """Labels environment steps along x, and returns the axes."""
    from matplotlib import ticker

    axis.set_xlabel("Environment steps")
    axis.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    axis.grid(alpha=0.3)
    return axis


def draw_band(axis: Any, steps: np.ndarray, values: np.ndarray, colour: Any, **style: Any) -> None:
    """The mean of `values`, `[run, step]`, over the middle half of the runs."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # No rows yet.
        mean = np.nanmean(values, axis=0)
        axis.plot(steps, mean, color=colour, markersize=4, **style)
        if len(values) > 1 and len(steps):
            low, high = np.nanquantile(values, [0.25, 0.75], axis=0)
            axis.fill_between(steps, low, high, color=colour, alpha=0.2, linewidth=0)
