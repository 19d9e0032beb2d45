"""What a search gives back."""

import dataclasses
from typing import Any

import numpy as np

from rljax.reporting import notebooks, plots
from rljax.running.describe import label
from rljax.running.sweep.results import Result
from rljax.searching.space import Dimension

_MOST_LISTED, _MOST_COLUMNS = 5, 4


@dataclasses.dataclass
class Trial:
    """One draw of the settings."""

    settings: dict[str, Any]
    scores: list[float]  # Its mean final return in each stage that it reached; NaN if it diverged.
    merit: float = -np.inf  # By which its last stage ranked it.


@dataclasses.dataclass(frozen=True)
class SearchResult:
    """The best settings, and how they do on seeds that played no part in choosing them."""

    best: dict[str, Any]
    agent: Any = dataclasses.field(repr=False)  # With those settings.
    result: Result = dataclasses.field(repr=False)  # Of the fresh seeds.
    trials: list[Trial] = dataclasses.field(repr=False)
    dimensions: dict[str, Dimension] = dataclasses.field(repr=False)

    @property
    def score(self) -> float:
        """The mean final return on the fresh seeds; NaN if one diverged."""
        return float(self.result.eval_returns.mean())

    def table(self) -> tuple[list[str], list[list[str]]]:
        """The leading trials' settings and scores, as the columns' names and the rows."""
        ranked = sorted(self.trials, key=lambda trial: (-len(trial.scores), -trial.merit))
        stages = range(len(ranked[0].scores))
        rows = [
            [
                *map(label, x.settings.values()),
                *(f"{score:.4g}" for score in x.scores),
                *[""] * (len(stages) - len(x.scores)),
            ]
            for x in ranked[:_MOST_LISTED]
        ]
        return [*self.best, *(f"stage {stage + 1}" for stage in stages)], rows

    def summary(self) -> str:
        """The reported score, as a sentence."""
        returns = self.result.eval_returns
        return (
            f"On {len(returns)} fresh seeds, the best settings have a mean final return of "
            f"{self.score:.4g}, from {returns.min():.4g} to {returns.max():.4g}."
        )

    def plot(self) -> Any:
        """Each stage's scores against each setting, as a Matplotlib figure."""
        count, stages = len(self.dimensions), max(len(trial.scores) for trial in self.trials)
        columns, colours = min(count, _MOST_COLUMNS), plots.colours(stages)
        figure, axes = plots.new_figure(columns, 3.4, 3.4, -(-count // columns), sharey=True)
        for axis, (name, dimension) in zip(axes, self.dimensions.items(), strict=False):
            choices = (
                [label(x) for x in dimension.choices] if dimension.low == dimension.high else []
            )

            def place(value: Any, choices: list[str] = choices) -> float:
                return choices.index(label(value)) if choices else value

            for stage, colour in enumerate(colours):
                reached = [trial for trial in self.trials if len(trial.scores) > stage]
                x, y = (
                    [place(t.settings[name]) for t in reached],
                    [t.scores[stage] for t in reached],
                )
                axis.scatter(x, y, 12 + 14 * stage, colour, alpha=0.7, linewidths=0)
            axis.axvline(place(self.best[name]), color="grey", linestyle=":")
            axis.set(xlabel=plots.plain(name), xscale="log" if dimension.is_log else "linear")
            if choices:
                axis.set_xticks(range(len(choices)), list(map(plots.plain, choices)))
        for axis in axes[count:]:
            axis.set_visible(False)
        axes[0].set_ylabel("Final return")
        dots = {
            f"stage {n}": {"color": c, "marker": "o", "ls": ""} for n, c in enumerate(colours, 1)
        }
        plots.add_legend(figure, dots | {"best": {"color": "grey", "ls": ":"}})
        return notebooks.displayable(figure)

    def _repr_html_(self) -> str:
        return notebooks.as_html([self.table()], [self.summary()])
