"""Tables and figures that a notebook displays."""

import functools
import html
import io
from collections.abc import Iterable
from typing import Any

from rljax.reporting import plots, terminal
from rljax.running.sweep.results import Result


def as_html(tables: Iterable[tuple[list[str], list[list[str]]]], notes: Iterable[str] = ()) -> str:
    """Tables, each of its columns' names and its rows, and then a paragraph for each note."""

    def row(tag: str, cells: list[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

    parts = [
        f"<table><thead>{row('th', names)}</thead>{''.join(row('td', x) for x in rows)}</table>"
        for names, rows in tables
    ]
    return "".join([*parts, *(f"<p>{html.escape(note)}</p>" for note in notes)])


def result_html(result: Result) -> str:
    """The tables that a script prints."""
    causes = {f"Diverged: {run.cause}." for run in result.runs if run.cause}
    return as_html(terminal.result_tables(result), sorted(causes))


def plot(result: Result) -> Any:
    """The learning curves."""
    described = result.describe()
    title = f"{described['agent']['class']} on {described['env_name']}"
    draw = plots.residual_curves if "residual" in result.metrics else plots.learning_curves
    return displayable(draw(result, title))


def displayable(figure: Any) -> Any:
    """Makes a notebook show a figure that pyplot does not know of."""
    figure._repr_png_ = functools.partial(_as_png, figure)
    return figure


def _as_png(figure: Any) -> bytes:
    figure.savefig(data := io.BytesIO(), format="png")
    return data.getvalue()
