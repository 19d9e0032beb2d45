"""A reward matrix from a CSV file, as people and spreadsheets save one."""

import collections
import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rljax.errors import InputError
from rljax.files import read_text
from rljax.mdp.forms import NO_DOOR, from_reward_matrix
from rljax.mdp.table import Table

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")

type _Rows = dict[int, list[str]]  # The cells of each line, by its number.


class _Sheet(NamedTuple):
    """One reading of a file. It holds text, which is empty where a cell or a label is missing."""

    cells: np.ndarray  # [R, C]
    names: np.ndarray  # [R]; the rows' labels.
    columns: np.ndarray  # [C]; the columns' labels.

    def flipped(self) -> _Sheet:
        return _Sheet(self.cells.T, self.columns, self.names)

    def used_rows(self) -> np.ndarray:
        return (self.cells != "").any(1) | (self.names != "")

    def with_header(self) -> _Sheet:
        """Reads the first row as labels."""
        top = self.used_rows().argmax()
        return _Sheet(self.cells[top + 1 :], self.names[top + 1 :], self.cells[top])

    def with_names(self) -> _Sheet:
        """Reads the first column as labels."""
        return self.flipped().with_header().flipped()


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
    sheet = _find_labels(_rectangle(rows))
    values = _numbers(sheet.cells, rows, delimiter)
    if (square := _without_gaps(sheet)) is None:
        raise InputError(_why_not_square(sheet))
    rewards = np.fromiter(map(values.get, square.cells.flat), float).reshape(square.cells.shape)
    names, columns = _labels(square.names), _labels(square.columns)
    return from_reward_matrix(rewards[:, _order(names, columns, len(rewards))], names or columns)


def _find_delimiter(text: str) -> str:
    # csv.Sniffer takes decimal commas for delimiters. Titles hold any mark, but only once or twice.
    lines = [line for line in text.splitlines() if re.search(r"[,;\t]", line)]
    return next((m for m in ";\t" if 2 * sum(m in line for line in lines) > len(lines)), ",")


def _below_titles(rows: _Rows) -> _Rows:
    """The rows from a header of words on or, if there is none, those after the last title."""
    first = next((line for line, row in rows.items() if any(map(_NUMBER.fullmatch, row))), None)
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


def _value(cell: str) -> float:
    return float(cell.replace(",", ".") or "nan")


def _plain(cell: str) -> str:
    """A whole number without the decimals or exponent that a sheet's format may have added."""
    is_dressed = _NUMBER.fullmatch(cell) and not cell.isdigit() and _value(cell).is_integer()
    return str(int(_value(cell))) if is_dressed else cell


def _labels(cells: Iterable[str]) -> list[str]:
    return [_plain(cell) for cell in cells if cell]


def _is_word(cell: str) -> bool:
    return bool(cell) and not _NUMBER.fullmatch(cell)


def _counts_up(labels: list[str]) -> bool:
    return any(labels == [str(first + i) for i in range(len(labels))] for first in (0, 1))


def _could_be_labels(cells: np.ndarray | list[str]) -> bool:
    labels = _labels(cells)
    return 0 < len(set(labels)) == len(labels) == len(cells) and all(map(str.isdigit, labels))


def _find_labels(cells: np.ndarray) -> _Sheet:
    """Words are labels, and so is an edge that a word or an empty corner sets beside them."""
    sheet = _Sheet(cells, *(np.full(size, "", object) for size in cells.shape))
    both = sheet.with_header().with_names()
    corner = cells[sheet.used_rows().argmax(), sheet.flipped().used_rows().argmax()]
    across, down = _labels(both.columns), _labels(both.names)
    has_header = not any(map(_NUMBER.fullmatch, [corner, *across]))
    # A word among numbers is a typing error.
    has_names = sum(map(_is_word, down)) > sum(bool(_NUMBER.fullmatch(x)) for x in [corner, *down])
    if (has_header and has_names) or ((has_header or has_names) and not corner):
        return both
    if has_header or has_names:
        sheet = sheet.with_header() if has_header else sheet.with_names()
    elif (_is_word(corner) and _could_be_labels(across)) or (not corner and _are_numbered(both)):
        return both
    if not any(sheet.columns) and _has_numbered_header(sheet, "row"):
        return sheet.with_header()
    if not any(sheet.names) and _has_numbered_header(sheet.flipped(), "column"):
        return sheet.with_names()
    return sheet


def _are_numbered(both: _Sheet) -> bool:
    """Whether the numbers beside and below an empty corner are labels."""
    down, across = both.names[both.used_rows()], both.columns[both.flipped().used_rows()]
    counts = max((len(x) for x in (down, across) if all(x) and _counts_up(_labels(x))), default=0)
    are_whole = len(down) == len(across) and _could_be_labels(down) and _could_be_labels(across)
    alike = are_whole and set(_labels(down)) == set(_labels(across)) and any(both.cells.flat)
    like_distances = not any(both.cells.diagonal()) and np.array_equal(both.cells, both.cells.T)
    if alike and counts > 1 and (not like_distances or _stand_out(across, both.cells)):
        return True
    if alike or counts > (1 if are_whole else 2):
        raise InputError(
            "the first row and column could be labels or rewards; "
            f"start that row with a word if they are labels, or with {NO_DOOR} if not"
        )
    return False


def _has_numbered_header(sheet: _Sheet, edge: str) -> bool:
    """Whether the first row counts up, and the matrix is square only without it."""
    reading = sheet.with_header()
    labels = reading.columns[reading.flipped().used_rows()]
    if len(reading.cells) < len(labels) or not _could_be_labels(labels):
        return False
    fits, fits_as_rewards = (_without_gaps(x) is not None for x in (reading, sheet))
    is_clear = not fits_as_rewards or _stand_out(labels, reading.cells)
    if fits and is_clear and _counts_up(_labels(labels)):
        return True
    if fits_as_rewards:
        raise InputError(
            f"the first {edge} could be labels or rewards; write labels as words, "
            f"delete any empty row or column that is a gap, and write {NO_DOOR} in the others"
        )
    return False


def _stand_out(labels: np.ndarray, cells: np.ndarray) -> bool:
    """Whether every reward has decimals and no label has, which is how pandas writes them."""
    rewards = set(cells.flat) - {""}
    has_decimals = all(re.search("[.,]", cell) for cell in rewards)
    return bool(rewards) and has_decimals and all(map(str.isdigit, labels))


def _without_gaps(sheet: _Sheet) -> _Sheet | None:
    """Drops the empty rows and columns that are only layout, or is None if no square remains.

    The others are states without doors. Where an edge has labels, those tell the two apart.
    """
    rows, columns = sheet.used_rows(), sheet.flipped().used_rows()
    all_rows, all_columns = rows | (not any(sheet.names)), columns | (not any(sheet.columns))
    readings = [(all_rows, all_columns), (rows, all_columns)]
    if not any(sheet.names):  # Else what passed for a title may be the empty column's state.
        readings.append((all_rows, columns))
    if not (rows[all_rows][:1].any() or columns[all_columns][:1].any()):
        del readings[0]  # A margin on both edges could also be a first state without doors.
    used = set(map(_plain, set(sheet.cells[np.ix_(rows, columns)].flat)))
    if str(NO_DOOR) in used and "" not in used:  # This file has no other use for empty cells.
        readings.insert(0, (rows, columns))
    for down, across in readings:
        if down.sum() == across.sum() > 0:
            cells = sheet.cells[np.ix_(down, across)]
            return _Sheet(cells, sheet.names[down], sheet.columns[across])
    return None


def _why_not_square(sheet: _Sheet) -> str:
    height, width = sheet.used_rows().sum(), sheet.flipped().used_rows().sum()
    if not all(map(any, sheet[1:])) and 0 < max(height, width) <= min(sheet.cells.shape):
        return (
            "its empty rows and columns could be gaps or states without doors; "
            f"delete the gaps, and write {NO_DOOR} in the others"
        )
    return f"it has {height} rows of {width} rewards, and must be square"


def _numbers(cells: np.ndarray, rows: _Rows, delimiter: str) -> dict[str, float]:
    """The value of each different cell: NaN for the empty one. A file has one decimal mark."""
    distinct = dict.fromkeys(cells.flat)
    sure = {cell for cell in distinct if not _MAYBE_THOUSANDS.fullmatch(cell)}
    shown = [mark for cell in distinct if cell in sure for mark in ".," if mark in cell]
    mark = next(iter(shown), "." if delimiter == "," else "")
    for cell in distinct:
        if _is_word(cell):
            fault = "is not a number"
        elif not set(cell) & {".", ","} - {mark}:
            continue
        elif mark:
            fault = f"has another mark than this file's decimal {mark!r}; change or drop it"
        else:
            fault = "could hold decimals or thousands; add a 0 at its end, or drop the mark"
        line, row = next((line, row) for line, row in rows.items() if cell in row)
        raise InputError(f"on line {line}, cell {row.index(cell) + 1}, {cell[:40]!r}, {fault}")
    return {cell: _value(cell) for cell in distinct}


def _order(names: list[str], columns: list[str], size: int) -> list[int]:
    """The column of each row's state. Only a plain count stands for positions."""
    for labels in filter(None, (columns, names)):
        if len(set(labels)) != size:
            raise InputError(f"its {size} states need a different label each: {labels}")
    for spelling in str, str.casefold:
        places = {spelling(label): place for place, label in enumerate(columns)}
        if len(places) == size and places.keys() == set(map(spelling, names)):
            return [places[spelling(name)] for name in names]
    for count, others in (names, columns), (columns, names):
        numbers = [re.sub(r"\D", "", label) for label in others]
        if not count or (_counts_up(count) and (_counts_up(numbers) or not any(numbers))):
            return list(range(size))
    odd = sorted(set(columns) ^ set(names))
    raise InputError(f"the labels {odd} are each on only a row or only a column")
