"""A comparison's tables: for the terminal, as CSV and as LaTeX."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from rljax.reporting.comparison.scores import Cell, Comparison
from rljax.reporting.terminal import print_table
from rljax.running.tables import to_csv
from rljax.stats import Estimate
from rljax.system import files

_STATUSES = {"finished": "finished", "diverged": "diverged", "unfinished": "interrupted"}
_MOST_COLUMNS = 5  # That fit across a page.
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


def show(comparison: Comparison) -> None:
    """Prints each environment's scores, the overall ones, and the notes."""
    tables, notes = contents(comparison)
    for table in tables:
        print_table(*table)
    for note in notes:
        print(note)


def contents(comparison: Comparison) -> tuple[list[tuple[list[str], list[list[str]]]], list[str]]:
    """The tables, each as its columns' names and its rows, and the notes."""
    rows = [
        [
            env,
            agent,
            f"{_steps(cell):,}",
            *(str(cell.count(s)) for s in _STATUSES.values()),
            spell(cell.iqm),
        ]
        for (agent, env), cell in comparison.cells.items()
    ]
    tables = [(["environment", "agent", "steps", *_STATUSES, "IQM return (95% interval)"], rows)]
    scales = []
    if len(comparison.cells) > 1 and comparison.overall:
        rows = [[a, spell(x.iqm), spell(x.improvement)] for a, x in comparison.overall.items()]
        tables.append((["agent", "normalised IQM", f"P(beats {comparison.baseline})"], rows))
        for env, (low, high) in comparison.ranges.items():
            scales.append(f"On {env}, 0 is a return of {low:.4g}, and 1 of {high:.4g}.")
    return tables, [*scales, *comparison.notes]


def write(comparison: Comparison, folder: Path) -> None:
    """Writes scores.csv, overall.csv and scores.tex."""
    scores = [
        {"environment": env, "agent": agent, "steps": _steps(cell)}
        | {name: cell.count(status) for name, status in _STATUSES.items()}
        | _columns("iqm", cell.iqm)
        | {"mean": cell.returns.mean() if len(cell.returns) else math.nan}
        | dict(zip(("range_low", "range_high"), comparison.ranges[env], strict=True))
        for (agent, env), cell in comparison.cells.items()
    ]
    overall = []
    for agent in comparison.agents:
        _, iqm, improvement = comparison.overall.get(agent, (None, *[[math.nan] * 3] * 2))
        names = {"agent": agent, "baseline": comparison.baseline}
        overall.append(names | _columns("iqm", iqm) | _columns("improvement", improvement))
    written: dict[str, Any] = {"scores.csv": scores, "overall.csv": overall}
    for name, rows in written.items():
        table = {column: np.array([row[column] for row in rows]) for column in rows[0]}
        files.write_bytes(folder / name, to_csv(table, header=True))
    files.write_bytes(folder / "scores.tex", _as_latex(comparison).encode())


def spell(estimate: Estimate, style: str = "{} ({}, {})", missing: str = "–") -> str:
    """A value and its interval, to as many places as the value's size calls for."""
    if np.isnan(estimate.value):
        return missing
    size = np.nanmax(np.abs(estimate))
    places = 0 if size >= 1000 else 1 if size >= 10 else 2
    form = ".3g" if 0 < size < 0.1 else f".{places}f"
    value, low, high = (f"{x:z{form}}" for x in estimate)
    return (style.partition(" ")[0] if np.isnan(estimate.low) else style).format(value, low, high)


def _steps(cell: Cell) -> int:
    return max(run.outcome.steps for run in cell.runs)


def _columns(name: str, estimate: Any) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), map(float, estimate), strict=True))


def _as_latex(comparison: Comparison) -> str:
    """A booktabs table, with a row for each agent, unless the environments need the rows more."""

    def typeset(estimate: Estimate) -> str:
        return spell(estimate, r"${}$ {{\scriptsize $({}, {})$}}", "--")

    def entry(cell: Cell | None) -> str:
        if cell is None:
            return "--"
        marks = {r"\dagger": cell.count("diverged"), r"\ddagger": cell.count("interrupted")}
        shown = "\\,".join(f"{mark}{count}" for mark, count in marks.items() if count)
        return typeset(cell.iqm) + f"$^{{{shown}}}$" * bool(shown)

    agents, envs, cells = comparison.agents, comparison.ranges, comparison.cells
    grid = [["", *(agent.translate(_LATEX) for agent in agents)]]
    grid += [[env.translate(_LATEX), *(entry(cells.get((a, env))) for a in agents)] for env in envs]
    if len(envs) > 1:
        overall = comparison.overall
        grid += [
            ["Normalised", *(typeset(overall[a].iqm) if a in overall else "--" for a in agents)]
        ]
    if len(grid) <= max(len(grid[0]), _MOST_COLUMNS):
        grid = [list(column) for column in zip(*grid, strict=True)]
    header, *rows = (" & ".join(row) + r" \\" for row in grid)
    keys = {
        "diverged": r"$\dagger$: runs that diverged.",
        "interrupted": r"$\ddagger$: unfinished runs.",
    }
    footer = [text for status, text in keys.items() if any(c.count(status) for c in cells.values())]
    footer.insert(0, r"IQM of final returns (95\% bootstrap interval).")
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"{\small\setlength{\tabcolsep}{4pt}",
        rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        rf"\multicolumn{{{len(grid[0])}}}{{l}}{{\footnotesize {' '.join(footer)}}}",
        r"\end{tabular}}",
    ]
    return "\n".join(lines) + "\n"
