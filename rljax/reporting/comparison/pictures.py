"""A comparison's figures, each as PNG and PDF. An agent has one colour throughout."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rljax import stats
from rljax.reporting import plots
from rljax.reporting.comparison.labels import Label
from rljax.reporting.comparison.runs import Run
from rljax.reporting.comparison.scores import Cell, Comparison
from rljax.reporting.plots import plain
from rljax.running.sweep.results import align

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_AGENTS, MAX_ENVS = 60, 60
_MOST_POINTS, _THRESHOLDS = 50, 400
_CURVES = {
    "eval_return": ("evaluation_curves", "Evaluation return"),
    "episode_return": ("training_curves", "Training return"),
}
_STEMS = "*_curves", "overall", "profiles", "sensitivity_*"
_FAILED: dict[str, tuple[str, dict[str, Any]]] = {
    "diverged": ("diverged", {"marker": "x", "linewidth": 0.6}),
    "interrupted": ("did not finish", {"marker": ">", "linewidth": 0.8, "linestyle": ":"}),
}


def write(comparison: Comparison, folder: Path) -> None:
    """Saves every figure that the runs have the data for."""
    stale = {path.stem for stem in _STEMS for path in folder.glob(f"{stem}.pdf")}
    for name, figure in _figures(comparison):
        stale.discard(name)
        for suffix in "png", "pdf":
            plots.save(figure, folder / f"{name}.{suffix}", dpi=200)
    if stale:
        comparison.notes.append(
            f"{', '.join(sorted(stale))} in {folder}: left from an earlier comparison."
        )


def _figures(comparison: Comparison) -> Iterator[tuple[str, Figure]]:
    cells = list(comparison.cells.values())
    if len(comparison.agents) > MAX_AGENTS or len(comparison.ranges) > MAX_ENVS:
        limits = f"{MAX_AGENTS} agents and {MAX_ENVS} environments"
        comparison.notes.append(f"There are no figures, which hold at most {limits}.")
        return
    colours = dict(zip(comparison.agents, plots.colours(len(comparison.agents)), strict=True))
    for metric, (name, words) in _CURVES.items():
        if any(metric in run.curves for cell in cells for run in cell.runs):
            yield name, _learning_curves(comparison, metric, words, colours)
    if comparison.overall:
        yield "overall", _overall(comparison, colours)
        yield "profiles", _profiles(comparison, colours)
    for side in "agent", "env":
        names = (name for cell in cells for name, _ in getattr(cell, side).settings)
        for name in dict.fromkeys(names):
            if figure := _sensitivity(comparison, side, name):
                stem = re.sub(r"\W", "_", name if side == "agent" else f"env_{name}")
                yield f"sensitivity_{stem}", figure


def _learning_curves(
    comparison: Comparison, metric: str, words: str, colours: dict[str, Any]
) -> Figure:
    figure, panels = _panels(list(comparison.ranges), f"{words} (IQM)")
    keys: dict[str, dict[str, Any]] = {agent: {"color": c} for agent, c in colours.items()}
    for (agent, env), cell in comparison.cells.items():
        axis, runs = plots.steps_axis(panels[env]), [r for r in cell.runs if metric in r.curves]
        for run in cell.runs:
            if run.outcome.status != "finished":
                word, style = _FAILED[run.outcome.status]
                end = [run.outcome.steps], [comparison.ranges[env][0]]
                line = run.curves.get(metric, end)
                axis.plot(*line, color=colours[agent], markevery=[-1], markersize=5, **style)
                keys[f"A run that {word}"] = {"color": "0.3", **style}
        if any(run.outcome.status == "finished" for run in runs):
            over = [run for run in cell.runs if run.outcome.status != "interrupted"]
            steps, values = _aligned(over, metric, comparison.ranges[env][0])
            if not len(steps):
                continue
            band = stats.estimate(stats.iqm, [values], resamples=1000)
            _draw_band(axis, steps, band, colours[agent], marker="o" if len(steps) == 1 else None)
        axis.set_xlim(0, None, auto=None)
    plots.add_legend(figure, keys)
    return figure


def _aligned(runs: list[Run], metric: str, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Steps, and `[step, run]` means since the step before. A diverged run drops to `floor`."""
    curves = [run.curves.get(metric, (np.zeros(0, int), np.zeros(0))) for run in runs]
    numbers = np.repeat(np.arange(len(runs)), [len(steps) for steps, _ in curves])
    ends = [run.outcome.steps for run in runs]
    steps, values = map(np.concatenate, zip(*curves, strict=True))
    steps, values = align(numbers, steps, values, ends)
    is_lost = np.c_[[run.outcome.status == "diverged" for run in runs]]
    values = np.where(is_lost & (steps >= np.c_[ends]), floor, values)
    known = np.flatnonzero(~np.isnan(values).any(0))
    spans = np.array_split(known, min(len(known), _MOST_POINTS)) if len(known) else []
    means = np.reshape([values[:, span].mean(1) for span in spans], (len(spans), len(runs)))
    return steps[[span[-1] for span in spans]], means


def _overall(comparison: Comparison, colours: dict[str, Any]) -> Figure:
    overall = comparison.overall
    titles = {"iqm": "Normalised return (IQM)"}
    if len(overall) > 1:
        titles["improvement"] = f"P(beats {plain(comparison.baseline)})"
    width = 3.4 + 0.07 * max(map(len, overall)) / len(titles)
    figure, axes = plots.new_figure(len(titles), width, 0.9 + 0.3 * len(overall), sharey=True)
    for axis, (statistic, title) in zip(axes, titles.items(), strict=True):
        for row, (agent, found) in enumerate(overall.items()):
            value, low, high = getattr(found, statistic)
            axis.plot(
                [low, high],
                [row, row],
                color=colours[agent],
                linewidth=9,
                alpha=0.5,
                solid_capstyle="butt",
            )
            axis.plot(value, row, "|", color=colours[agent], markersize=13, markeredgewidth=2)
        axis.set(xlabel=title, ylim=(len(overall) - 0.4, -0.6))
        axis.grid(axis="x", alpha=0.3)
        axis.spines["left"].set_visible(False)
        axis.tick_params(axis="y", length=0)
    names = [plain(agent) + _failures(comparison, agent) for agent in overall]
    axes[0].set_yticks(range(len(overall)), names)
    for axis in axes[1:]:
        axis.axvline(0.5, color="0.3", linewidth=0.8, linestyle="--")
        axis.set_xlim(-0.02, 1.02)
    return figure


def _profiles(comparison: Comparison, colours: dict[str, Any]) -> Figure:
    figure, (axis,) = plots.new_figure(width=4.6, height=3.2)
    scores = np.concatenate(
        [task for found in comparison.overall.values() for task in found.scores]
    )
    thresholds = np.linspace(min(0, scores.min()) - 0.01, max(1, scores.max()), _THRESHOLDS)
    profile = functools.partial(stats.performance_profile, thresholds=thresholds)
    keys = {}
    for agent, found in comparison.overall.items():
        _draw_band(
            axis, thresholds, stats.estimate(profile, found.scores, resamples=1000), colours[agent]
        )
        keys[agent + _failures(comparison, agent)] = {"color": colours[agent]}
    axis.set(xlabel="Normalised return τ", ylabel="Share of runs above τ", ylim=(-0.02, 1.02))
    axis.grid(alpha=0.3)
    plots.add_legend(figure, keys)
    return figure


def _sensitivity(comparison: Comparison, side: str, name: str) -> Figure | None:
    """The final return against one setting of the agent or the environment, if that varies."""
    lines: dict[tuple[Label, Label], dict[Any, Cell]] = {}
    for cell in comparison.cells.values():
        label = getattr(cell, side)
        if name in (settings := dict(label.settings)):
            rest = {"env": cell.env, "agent": cell.agent, side: label.without(name)}
            lines.setdefault((rest["env"], rest["agent"]), {})[settings[name]] = cell
    lines = {key: points for key, points in lines.items() if len(points) > 1}
    values = list(dict.fromkeys(value for points in lines.values() for value in points))
    if not lines or {*values} == {"True", "False"}:  # The table says all about a switch.
        return None
    is_numeric = not any(isinstance(value, str) for value in values)
    places = {value: value if is_numeric else index for index, value in enumerate(values)}
    figure, panels = _panels([*dict.fromkeys(str(env) for env, _ in lines)], "Final return (IQM)")
    agents = list(dict.fromkeys(str(agent) for _, agent in lines))
    keys = {a: {"color": c} for a, c in zip(agents, plots.colours(len(agents)), strict=True)}
    for (env, agent), points in lines.items():
        axis, colour = panels[str(env)], keys[str(agent)]["color"]
        x, ordered = zip(
            *sorted(((places[v], c) for v, c in points.items()), key=lambda p: p[0]), strict=True
        )
        band = stats.Estimate(*np.transpose([cell.iqm for cell in ordered]))
        _draw_band(axis, np.array(x), band, colour, marker="o", markersize=4)
        axis.update_datalim([(x[0], end) for end in comparison.ranges[str(ordered[0].env)]])
        for place, cell in zip(x, ordered, strict=True):
            for status, (word, style) in _FAILED.items():
                if cell.count(status):
                    mark = {
                        "marker": style["marker"],
                        "markersize": 9,
                        "linestyle": "",
                        "fillstyle": "none",
                    }
                    height = (
                        cell.iqm.value if len(cell.returns) else comparison.ranges[str(cell.env)][0]
                    )
                    axis.plot(place, height, color=colour, **mark)
                    keys[f"Has runs that {word}"] = {"color": "0.3", **mark}
    for axis in panels.values():
        if is_numeric and 0 < 10 * min(values) <= max(values):
            axis.set_xscale("log")
        if not is_numeric or len(values) <= 6:
            axis.set_xticks(list(places.values()), [plain(str(value)) for value in values])
            axis.minorticks_off()
        axis.set_xlabel(plain(name))
        axis.grid(alpha=0.3)
    plots.add_legend(figure, keys)
    return figure


def _panels(titles: list[str], quantity: str) -> tuple[Figure, dict[str, Any]]:
    rows = -(-len(titles) // (4 if len(titles) <= 16 else 6))
    columns = -(-len(titles) // rows)
    figure, axes = plots.new_figure(columns, 3.4 if columns > 1 else 4.6, 2.8, rows)
    for axis in axes[len(titles) :]:
        axis.remove()
    for axis, title in zip(axes, titles, strict=False):
        axis.set_title(plain(title), fontsize="medium", wrap=True)
    for axis in axes[::columns]:
        axis.set_ylabel(quantity)
    return figure, dict(zip(titles, axes, strict=False))


def _draw_band(axis: Any, x: np.ndarray, band: stats.Estimate, colour: Any, **style: Any) -> None:
    axis.plot(x, band.value, color=colour, **style)
    axis.fill_between(x, band.low, band.high, color=colour, alpha=0.18, linewidth=0)


def _failures(comparison: Comparison, agent: str) -> str:
    cells = [comparison.cells[agent, env] for env in comparison.ranges]
    counts = {word: sum(c.count(status) for c in cells) for status, (word, _) in _FAILED.items()}
    text = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    return text and f" ({text})"
