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


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_csv(path: str | Path) -> Table:
    """Reads `rewards[state, next state]`, where -1 or an empty cell means no door.

    Titles, blank lines and labels around the matrix are fine. A layout with two readings is not.
    """
    text = read_text(Path(path)).replace("−", "-")
    delimiter = _find_delimiter(text)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [_Row(reader.line_num, list(map(str.strip, cells))) for cells in reader]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from None
    header, body = _split_header([row for row in rows if len(row.cells) > 1 or any(row.cells)])
    lines, cells = np.array([row.line for row in body]), _rectangle(body)
    columns, names, lines, cells = _split_labels(header, lines, cells)
    rewards = _without_blanks(_numbers(cells, lines, delimiter), columns, names)
    columns, names = ([label for label in labels if label] for labels in (columns, names))
    for labels in filter(None, (columns, names)):
        if len(set(labels)) != len(rewards):
            raise InputError(f"its {len(rewards)} states need a different label each: {labels}")
    if names and set(columns) == set(names):
        rewards = rewards[:, [columns.index(name) for name in names]]
    elif set(columns) & set(names) and not (_counts_up(columns) and _counts_up(names)):
        odd = sorted(set(columns) ^ set(names))
        raise InputError(f"the labels {odd} are each on only a row or only a column")
    return from_reward_matrix(rewards, names or columns)


def _find_delimiter(text: str) -> str:
    # csv.Sniffer takes decimal commas for delimiters. Titles hold any mark, but only once or twice.
    lines = [line for line in text.splitlines() if re.search(r"[,;\t]", line)]
    return next((m for m in ";\t" if 2 * sum(m in line for line in lines) > len(lines)), ",")


def _is_text(cell: str) -> bool:
    return bool(cell) and not _NUMBER.fullmatch(cell)


def _split_header(rows: list[_Row]) -> tuple[list[str], list[_Row]]:
    """Drops the titles, and returns any row of text labels and the rows below it."""
    numeric = (any(map(_NUMBER.fullmatch, row.cells)) for row in rows)
    first = next((index for index, holds_number in enumerate(numeric) if holds_number), None)
    if first is None:
        raise InputError("it holds no numbers; separate cells by commas, semicolons or tabs")
    width = len(rows[first].cells)
    for index in reversed(range(first)):
        filled = [cell for cell in rows[index].cells if cell]
        if len(filled) > 1 and 2 * len(filled) >= width:
            return rows[index].cells, rows[index + 1 :]
    titles = [index for index in range(first) if any(rows[index].cells)]
    return [], rows[max(titles, default=-1) + 1 :]


def _rectangle(rows: list[_Row]) -> np.ndarray:
    filled = [row for row in rows if any(row.cells)]
    ((width, _),) = collections.Counter(len(row.cells) for row in filled).most_common(1)
    for row in filled:
        if len(row.cells) != width:
            raise InputError(
                f"the row on line {row.line} has {len(row.cells)} cells, and others have {width}"
            )
    return np.array([row.cells if any(row.cells) else [""] * width for row in rows], object)


def _labels(cells: Iterable[str]) -> list[str]:
    """Without the decimals that a sheet's number format may have added."""
    return [re.sub(r"^(\d+)[.,]0*$", r"\1", cell) for cell in cells]


def _counts_up(labels: list[str]) -> bool:
    labels = [label for label in _labels(labels) if label]
    return any(labels == [str(first + i) for i in range(len(labels))] for first in (0, 1))


def _split_labels(
    header: list[str], lines: np.ndarray, cells: np.ndarray
) -> tuple[list[str], list[str], np.ndarray, np.ndarray]:
    """Returns the columns' and the rows' labels, if any, and the lines and cells that remain."""
    filled = cells != ""
    top, left = filled.any(1).argmax(), filled.any(0).argmax()
    corner, across, down = (
        cells[top, left],
        list(cells[top, left + 1 :]),
        list(cells[top + 1 :, left]),
    )
    height, width = filled.any(1).sum(), filled.any(0).sum()
    side = [cell for cell in (corner, *down) if cell]
    has_side = 2 * sum(map(_is_text, side)) > len(side)
    if header:
        is_wide = len([label for label in header if label]) - height in (0, 1) and width > height
        has_top, has_side = False, has_side or (is_wide and _counts_up(side))
    elif _are_numbered_labels(cells[top:, left:], lines[top]):
        has_top = has_side = True
    elif has_side:
        has_top = not corner or (height == width and _counts_up(across))
    else:
        has_top = height == cells.shape[1] + 1 and _counts_up([corner, *across])
        has_side = len(cells) + 1 == width and _counts_up(side)
    if has_top:
        header, lines, cells = list(cells[top]), lines[top + 1 :], cells[top + 1 :]
    names = list(cells[:, left]) if has_side else []
    cells = cells[:, left + 1 :] if has_side else cells
    if header and len(header) - cells.shape[1] not in (0, has_side * (left + 1)):
        raise InputError(f"the header has {len(header)} cells, for rows of {filled.shape[1]}")
    return _labels(header[len(header) - cells.shape[1] :]), _labels(names), lines, cells


def _are_numbered_labels(cells: np.ndarray, line: int) -> bool:
    """Whether the first row and column, which may look like rewards, number the states."""
    corner, edges = cells[0, 0], (cells[0, 1:], cells[1:, 0])
    across, down = ([label for label in _labels(edge) if label] for edge in edges)
    filled_rows = (cells[1:] != "").any(1).sum()
    is_full = all(cells[0, 1 : len(across) + 1]) and len(across) == len(down) == filled_rows > 0
    if _NUMBER.fullmatch(corner) or not is_full or not all(map(str.isdigit, across)):
        return False
    if corner:  # A word there may also be the first of the rows' own labels.
        return not any(map(_is_text, down))
    alike = sorted(across) == sorted(down) == sorted(set(down))
    like_distances = not any(cells.diagonal()) and np.array_equal(cells, cells.T)
    if alike and _counts_up(across) and not like_distances:
        return True
    counted = len(down) > 1 and (_counts_up(across) or _counts_up(down))
    if (alike or counted) and not any(map(_is_text, down)):
        raise InputError(
            f"line {line} and the first column could be labels or rewards; "
            f"start that line with a word if they are labels, or with {NO_DOOR} if not"
        )
    return False


def _numbers(cells: np.ndarray, lines: np.ndarray, delimiter: str) -> np.ndarray:
    """The cells' values, NaN where empty."""
    distinct = dict.fromkeys(cells.ravel().tolist())
    sure = [cell for cell in distinct if not _MAYBE_THOUSANDS.fullmatch(cell)]
    decimal_marks = {mark for mark in ".," if any(mark in cell for cell in sure)}
    decimal_marks |= set() if delimiter == ";" else {"."}
    for cell in distinct:
        if _is_text(cell):
            fault = "is not a number"
        elif _MAYBE_THOUSANDS.fullmatch(cell) and cell[-4] not in decimal_marks:
            fault = "could hold decimals or thousands; add a 0 at its end, or drop the mark"
        else:
            continue
        row, column = np.argwhere(cells == cell)[0]
        raise InputError(f"on line {lines[row]}, reward {column + 1}, {cell[:40]!r}, {fault}")
    values = {cell: float(cell.replace(",", ".") or "nan") for cell in distinct}
    return np.fromiter(map(values.get, cells.flat), float).reshape(cells.shape)


def _without_blanks(rewards: np.ndarray, columns: list[str], names: list[str]) -> np.ndarray:
    """Drops the empty rows and columns that are only layout. Others are states without doors."""
    if names:
        rewards = rewards[(np.array(names) != "") | ~np.isnan(rewards).all(1)]
    if columns:
        rewards = rewards[:, (np.array(columns) != "") | ~np.isnan(rewards).all(0)]
    used_rows = ~np.isnan(rewards).all(1) | bool(names)
    used_columns = ~np.isnan(rewards).all(0) | bool(columns)
    core = rewards[used_rows][:, used_columns]
    spells_every_wall = (core == NO_DOOR).any() and not np.isnan(core).any()
    readings = [core] * bool(spells_every_wall) + [
        rewards,
        rewards[used_rows],
        rewards[:, used_columns],
    ]
    for reading in readings:
        has_margin = reading is rewards and not (used_rows[0] or used_columns[0])
        if len(reading) == len(reading.T) and not has_margin:
            return reading
    if max(core.shape) <= min(rewards.shape):
        raise InputError(
            "its empty rows and columns could be gaps or states without doors; "
            f"delete the gaps, and write {NO_DOOR} in the others"
        )
    raise InputError(f"it has {len(core)} rows of {len(core.T)} rewards, and must be square")
