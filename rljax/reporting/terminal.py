"""Progress and results in the terminal."""

import collections
import contextlib
import datetime
import importlib
import statistics
import sys
import textwrap
import time
from collections.abc import Callable, Iterator

import numpy as np
from rich import box, progress
from rich.console import Console
from rich.table import Table

from rljax.running.describe import label
from rljax.running.sweep.results import Report, Result, RunResult

_SECONDS_BETWEEN_LINES = 5.0
_MAX_RUNS_LISTED = 16


class _Status:
    """Turns reports into one line of text."""

    def __init__(self) -> None:
        self._first: Report | None = None
        self._started = 0.0
        self._return = "–"

    def __call__(self, report: Report) -> str:
        returns = report.rows["episode_return"]
        if np.isfinite(returns).any():
            newest = report.rows["step"] == report.rows["step"][np.isfinite(returns)].max()
            self._return = f"{returns[newest & np.isfinite(returns)].mean():.4g}"
        left = "–"
        if self._first is None:
            self._first, self._started = report, time.monotonic()
        else:
            pace = (time.monotonic() - self._started) / max(1, report.steps - self._first.steps)
            left = str(
                datetime.timedelta(seconds=round(pace * (report.total_steps - report.steps)))
            )
        speed = report.steps / report.train_seconds
        return f"return {self._return}  {speed:,.0f} steps/s  {left} left"


@contextlib.contextmanager
def showing_progress(is_wanted: bool | None = True) -> Iterator[Callable[[Report], None] | None]:
    """Yields a callback: a bar on a terminal, one line in a notebook, and plain lines in a pipe.

    If `is_wanted` is None, a pipe gets nothing.
    """
    status, console = _Status(), Console()
    if not (console.is_interactive or console.is_jupyter if is_wanted is None else is_wanted):
        yield None
        return
    if console.is_jupyter:
        display = importlib.import_module("IPython.display")
        line = display.display(display.Pretty("compiling"), display_id=True)
        yield lambda report: line.update(display.Pretty(_line(report, status(report))))
        return
    if console.is_interactive:
        text = progress.TextColumn("{task.description}", markup=False)
        columns = progress.BarColumn(24), progress.TaskProgressColumn(), text
        with progress.Progress(*columns, console=console, transient=True) as bar:
            task = bar.add_task("compiling", total=None)
            yield lambda report: bar.update(
                task, description=status(report), completed=report.steps, total=report.total_steps
            )
        return

    next_line = time.monotonic()

    def print_line(report: Report) -> None:
        nonlocal next_line
        text = status(report)
        if time.monotonic() >= next_line or report.steps == report.total_steps:
            next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            print(_line(report, text), flush=True)

    yield print_line


def _line(report: Report, status: str) -> str:
    return f"{report.steps / report.total_steps:4.0%}  {status}"


def print_table(columns: list[str], rows: list[list[str]]) -> None:
    """Prints right-aligned cells as they are: no markup, and no cutting in a pipe."""
    table = Table(box=box.SIMPLE_HEAD)
    for name in columns:
        table.add_column(name, justify="right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False, width=None if sys.stdout.isatty() else 10_000).print(table)


def result_tables(result: Result) -> Iterator[tuple[list[str], list[list[str]]]]:
    """Each run if they are few, and each variant's statistics if it has several seeds."""
    swept, variants = list(result.runs[0].hyperparameters), result.by_variant()

    def values(run: RunResult) -> list[str]:
        return [label(value) for value in run.hyperparameters.values()]

    one_seed = len(variants[0]) == 1
    if one_seed or len(result.runs) <= _MAX_RUNS_LISTED:
        rows = [
            [
                *values(r),
                str(r.seed),
                r.status,
                f"{r.steps:,}",
                f"{r.updates:,}",
                _number(r.eval_return),
            ]
            for r in result.runs
        ]
        yield [*swept, "seed", "status", "steps", "updates", "final return"], rows
    if not one_seed:
        columns = [*swept, "finished", "diverged", "mean return", "median", "min", "max"]
        yield columns, [[*values(runs[0]), *_statistics(runs)] for runs in variants]


def print_result(result: Result) -> None:
    """Prints the result's tables, why any run diverged, and the time taken."""
    for table in result_tables(result):
        print_table(*table)
    for cause, count in collections.Counter(run.cause for run in result.runs if run.cause).items():
        print(f"{count:,} run{'s' * (count > 1)} diverged: {cause}.")
    steps, seconds = sum(run.steps for run in result.runs), result.seconds
    print(
        f"Compiled in {seconds['compile']:.1f} s; "
        f"trained in {seconds['train']:.1f} s, at {steps / seconds['train']:,.0f} steps/s."
    )


def print_solutions(result: Result) -> None:
    """Prints what dynamic programming reached for each variant."""
    rows = [
        [
            *map(label, runs[0].hyperparameters.values()),
            f"{runs[0].updates:,}",
            f"{runs[0].params.residual:.2g}",
            _statistics(runs)[2],
        ]
        for runs in result.by_variant()
    ]
    print_table([*result.runs[0].hyperparameters, "sweeps", "residual", "mean return"], rows)
    print(f"Solved in {result.seconds['train']:.2f} s.")


def _statistics(runs: list[RunResult]) -> list[str]:
    returns = [run.eval_return for run in runs if run.eval_return is not None]
    functions = statistics.fmean, statistics.median, min, max
    figures = [_number(function(returns) if returns else None) for function in functions]
    return [str(len(returns)), str(sum(run.status == "diverged" for run in runs)), *figures]


def _number(value: float | None) -> str:
    if value is None:
        return "–"
    return format(value, ".1f" if abs(value) >= 10 else ".3g" if 0 < abs(value) < 0.01 else ".3f")


def print_list(title: str, items: list[str]) -> None:
    """Prints a titled, wrapped list."""
    wrapped = textwrap.fill(", ".join(items), 98, break_on_hyphens=False)
    print(f"\n{title}:\n{textwrap.indent(wrapped, '  ')}")
