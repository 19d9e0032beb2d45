"""A reward matrix from a CSV file, as people and spreadsheets save one."""

import collections
import csv
import io
import re
from pathlib import Path

import numpy as np

from rljax.errors import InputError
from rljax.mdp import layout
from rljax.mdp.forms import from_reward_matrix
from rljax.mdp.table import Table
from rljax.system.files import read_text

_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")

type _Rows = dict[int, list[str]]  # The cells of each line, by its number.


def read_csv(path: str | Path) -> Table:
    """Reads `rewards[state, next state]`, where -1 or an empty cell means no door.

    Titles, blank lines and labels around the matrix are fine. A layout with two readings is not.
    """
    text = read_text(Path(path)).replace("−", "-")
    delimiter = _find_delimiter(text)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        lines = [(reader.line_num, list(map(str.strip, cells))) for cells in reader]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from None
    rows = _below_titles({line: row for line, row in lines if len(row) > 1 or any(row)})
    sheet = layout.find_labels(_rectangle(rows))
    values = _numbers(sheet.cells, rows, delimiter)
    if (square := layout.without_gaps(sheet)) is None:
        raise InputError(layout.why_not_square(sheet))
    rewards = np.fromiter(map(values.get, square.cells.flat), float).reshape(square.cells.shape)
    names, columns = layout.plain_labels(square.names), layout.plain_labels(square.columns)
    return from_reward_matrix(
        rewards[:, layout.column_order(names, columns, len(rewards))], names or columns
    )


def _find_delimiter(text: str) -> str:
    # csv.Sniffer takes decimal commas for delimiters. Titles hold any mark, but only once or twice.
    lines = [line for line in text.splitlines() if re.search(r"[,;\t]", line)]
    return next((m for m in ";\t" if 2 * sum(m in line for line in lines) > len(lines)), ",")


def _below_titles(rows: _Rows) -> _Rows:
    """The rows from a header of words on or, if there is none, those after the last title."""
    first = next(
        (line for line, row in rows.items() if any(map(layout.NUMBER.fullmatch, row))), None
    )
    if first is None:
        raise InputError("it holds no numbers; separate cells by commas, semicolons or tabs")
    words = {line: sum(map(bool, row)) for line, row in rows.items() if line < first and any(row)}
    headers = [line for line, count in words.items() if count > 1 and 2 * count >= len(rows[first])]
    start = max(headers, default=max(words, default=0) + 1)
    if headers and len(rows[start]) == len(rows[first]) - 1:
        rows = rows | {start: ["", *rows[start]]}  # R writes no cell above the rows' labels.
    return {line: row for line, row in rows.items() if line >= start}


def _rectangle(rows: _Rows) -> np.ndarray:
    widths = {line: len(row) for line, row in rows.items() if any(row)}
    ((width, _),) = collections.Counter(widths.values()).most_common(1)
    for line, count in widths.items():
        if count != width:
            raise InputError(f"the row on line {line} has {count} cells, and others have {width}")
    return np.array([row if any(row) else [""] * width for row in rows.values()], object)


def _numbers(cells: np.ndarray, rows: _Rows, delimiter: str) -> dict[str, float]:
    """The value of each different cell: NaN for the empty one. A file has one decimal mark."""
    distinct = dict.fromkeys(cells.flat)
    sure = {cell for cell in distinct if not _MAYBE_THOUSANDS.fullmatch(cell)}
    shown = [mark for cell in distinct if cell in sure for mark in ".," if mark in cell]
    mark = next(iter(shown), "." if delimiter == "," else "")
    for cell in distinct:
        if layout.is_word(cell):
            fault = "is not a number"
        elif not set(cell) & {".", ","} - {mark}:
            continue
        elif mark:
            fault = f"has another mark than this file's decimal {mark!r}; change or drop it"
        else:
            fault = "could hold decimals or thousands; add a 0 at its end, or drop the mark"
        line, row = next((line, row) for line, row in rows.items() if cell in row)
        raise InputError(f"on line {line}, cell {row.index(cell) + 1}, {cell[:40]!r}, {fault}")
    return {cell: layout.cell_value(cell) for cell in distinct}
