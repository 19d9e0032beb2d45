"""Pictures. Matplotlib is imported only to draw one."""

import importlib
import threading
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rljax.reporting.palette import DISTINCT
from rljax.running.sweep.results import Result, variant_label
from rljax.system import files

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_LEGEND_ENTRIES = 20


def preload() -> None:
    """Imports Matplotlib in the background, for when training leaves a core free."""
    threading.Thread(target=importlib.import_module, args=["matplotlib.figure"]).start()


def new_figure(
    columns: int = 1, width: float = 5.5, height: float = 4, rows: int = 1, **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, each of the given size, made without pyplot's global state."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width * columns, height * rows), dpi=120, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options).ravel()
    for axis in axes:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def save(figure: Figure, path: Path, **options: Any) -> None:
    """Writes a picture atomically, in the format that its suffix names."""
    import matplotlib

    # Publishers refuse the Type 3 fonts that are the default.
    with (
        files.replacing(path) as file,
        matplotlib.rc_context({"pdf.fonttype": 42}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph")  # The font may lack a character of a user's.
        figure.savefig(file, format=path.suffix[1:], **options)


def plain(text: str) -> str:
    """A user's text, such that Matplotlib does not read it as mathematics."""
    return text.replace("$", r"\$")


def colours(count: int) -> list[Any]:
    """Distinct colours. Up to seven suit colour-blind readers."""
    from matplotlib import colormaps

    if count <= len(DISTINCT):
        return list(DISTINCT[:count])
    return list(colormaps["turbo"](np.linspace(0.03, 0.97, count)))


def add_legend(figure: Figure, styles: dict[str, dict[str, Any]]) -> None:
    """Names each style of line below the axes, in as many columns as fit."""
    from matplotlib.lines import Line2D

    entry_inches = 0.7 + 0.07 * max(map(len, styles))
    columns = max(1, min(len(styles), int(figure.get_figwidth() / entry_inches)))
    handles = [Line2D([], [], **style) for style in styles.values()]
    options: Any = {"loc": "outside lower center", "frameon": False, "fontsize": 9}
    figure.legend(handles, list(map(plain, styles)), ncols=columns, **options)
    height = figure.get_figheight() + 0.1 + 0.19 * -(-len(styles) // columns)
    figure.set_size_inches(max(figure.get_figwidth(), entry_inches), height)


def learning_curves(result: Result, title: str) -> Figure:
    """Training and evaluation returns: for each variant, the mean and the middle half of seeds."""
    figure, axes = new_figure(2, width=5, sharex=True, sharey=True)
    variants = result.by_variant()
    seeds = len(result.runs) // len(variants)
    palette = colours(len(variants))
    panels = {"episode_return": "Training, with exploration", "eval_return": "Evaluation"}
    for axis, (column, name) in zip(axes, panels.items(), strict=True):
        for index, runs in enumerate(variants):
            steps, values = result.curve(column, slice(index * seeds, (index + 1) * seeds))
            text = variant_label(runs[0].hyperparameters)
            if diverged := sum(run.status == "diverged" for run in runs):
                text = f"{text} ({diverged} of {seeds} diverged)".strip()
            marker = "o" if column == "eval_return" or len(steps) == 1 else None
            draw_band(axis, steps, values, palette[index], label=text, marker=marker)
        steps_axis(axis).set_title(name)
    axes[0].set_ylabel("Return")
    detail = f": mean and middle half of {seeds} seeds" if seeds > 1 else ""
    return _labelled(figure, axes[1], title + detail)


def residual_curves(result: Result, title: str) -> Figure:
    """The residual after each sweep of dynamic programming, for each variant."""
    figure, (axis,) = new_figure()
    for variant, (run, *others) in enumerate(result.by_variant()):
        if run.params is None:  # It was loaded without policies.
            rows = result.metrics["run"] == variant * (1 + len(others))
            sweeps, residuals = (result.metrics[name][rows] for name in ("updates", "residual"))
        else:
            sweeps, residuals = np.arange(1, run.updates + 1), run.params.residuals
        axis.plot(sweeps, residuals, label=variant_label(run.hyperparameters))
    axis.set_yscale("symlog", linthresh=1e-12)  # An exact solution ends at zero.
    axis.set(xlabel="Sweeps", ylabel="Residual", ylim=(0, None))
    axis.locator_params("x", integer=True)
    axis.grid(alpha=0.3)
    return _labelled(figure, axis, title)


def _labelled(figure: Figure, axis: Any, title: str) -> Figure:
    lines = [line for line in axis.lines if not str(line.get_label()).startswith("_")]
    if 0 < len(lines) <= _MAX_LEGEND_ENTRIES:
        add_legend(figure, {line.get_label(): {"color": line.get_color()} for line in lines})
    figure.suptitle(plain(title))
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
