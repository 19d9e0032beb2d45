"""Where a reward matrix lies among a sheet's cells: its labels, and the gaps around it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rljax.errors import InputError
from rljax.mdp.forms import NO_DOOR

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


class Sheet(NamedTuple):
    """One reading of a file. It holds text, which is empty where a cell or a label is missing."""

    cells: np.ndarray  # [R, C]
    names: np.ndarray  # [R]; the rows' labels.
    columns: np.ndarray  # [C]; the columns' labels.

    def flipped(self) -> Sheet:
        """Exchanges rows and columns."""
        return Sheet(self.cells.T, self.columns, self.names)

    def used_rows(self) -> np.ndarray:
        """Marks the rows that have a label or a cell that is not empty, `[R]`."""
        return (self.cells != "").any(1) | (self.names != "")

    def with_header(self) -> Sheet:
        """Reads the first row as labels."""
        top = self.used_rows().argmax()
        return Sheet(self.cells[top + 1 :], self.names[top + 1 :], self.cells[top])

    def with_names(self) -> Sheet:
        """Reads the first column as labels."""
        return self.flipped().with_header().flipped()


def cell_value(cell: str) -> float:
    """The number in a cell, with either decimal mark, or NaN if it is empty."""
    return float(cell.replace(",", ".") or "nan")


def _plain(cell: str) -> str:
    """A whole number without the decimals or exponent that a sheet's format may have added."""
    is_dressed = NUMBER.fullmatch(cell) and not cell.isdigit() and cell_value(cell).is_integer()
    return str(int(cell_value(cell))) if is_dressed else cell


def plain_labels(cells: Iterable[str]) -> list[str]:
    """The labels that are not empty, with whole numbers spelled plainly."""
    return [_plain(cell) for cell in cells if cell]


def is_word(cell: str) -> bool:
    """Whether a cell holds something other than a number."""
    return bool(cell) and not NUMBER.fullmatch(cell)


def _counts_up(labels: list[str]) -> bool:
    return any(labels == [str(first + i) for i in range(len(labels))] for first in (0, 1))


def _could_be_labels(cells: np.ndarray | list[str]) -> bool:
    labels = plain_labels(cells)
    return 0 < len(set(labels)) == len(labels) == len(cells) and all(map(str.isdigit, labels))


def find_labels(cells: np.ndarray) -> Sheet:
    """Words are labels, and so is an edge that a word or an empty corner sets beside them."""
    sheet = Sheet(cells, *(np.full(size, "", object) for size in cells.shape))
    both = sheet.with_header().with_names()
    corner = cells[sheet.used_rows().argmax(), sheet.flipped().used_rows().argmax()]
    across, down = plain_labels(both.columns), plain_labels(both.names)
    has_header = not any(map(NUMBER.fullmatch, [corner, *across]))
    # A word among numbers is a typing error.
    has_names = sum(map(is_word, down)) > sum(bool(NUMBER.fullmatch(x)) for x in [corner, *down])
    if (has_header and has_names) or ((has_header or has_names) and not corner):
        return both
    if has_header or has_names:
        sheet = sheet.with_header() if has_header else sheet.with_names()
    elif (is_word(corner) and _could_be_labels(across)) or (not corner and _are_numbered(both)):
        return both
    on_top = _has_numbered_header(sheet, "row")
    on_side = _has_numbered_header(sheet.flipped(), "column")
    if (on_top or on_side) and _may_count_states(sheet) and _may_count_states(sheet.flipped()):
        raise InputError(
            "either the first row or the first column could be labels; write labels as words"
        )
    return sheet.with_header() if on_top else sheet.with_names() if on_side else sheet


def _are_numbered(both: Sheet) -> bool:
    """Whether the numbers beside and below an empty corner are labels."""
    down, across = both.names[both.used_rows()], both.columns[both.flipped().used_rows()]
    counts = max(
        (len(x) for x in (down, across) if all(x) and _counts_up(plain_labels(x))), default=0
    )
    are_whole = len(down) == len(across) and _could_be_labels(down) and _could_be_labels(across)
    alike = (
        are_whole and set(plain_labels(down)) == set(plain_labels(across)) and any(both.cells.flat)
    )
    like_distances = not any(both.cells.diagonal()) and np.array_equal(both.cells, both.cells.T)
    if alike and counts > 1 and (not like_distances or _stand_out(across, both.cells)):
        return True
    if alike or counts > (1 if are_whole else 2):
        raise InputError(
            "the first row and column could be labels or rewards; "
            f"start that row with a word if they are labels, or with {NO_DOOR} if not"
        )
    return False


def _numbers_on_top(sheet: Sheet) -> np.ndarray | None:
    """The first row, if it could be labels, and enough rows follow for that many states."""
    reading = sheet.with_header()
    labels = reading.columns[reading.flipped().used_rows()]
    has_room = not any(sheet.columns) and 1 < len(labels) <= len(reading.cells)
    return labels if has_room and _could_be_labels(labels) else None


def _may_count_states(sheet: Sheet) -> bool:
    return (labels := _numbers_on_top(sheet)) is not None and _counts_up(plain_labels(labels))


def _has_numbered_header(sheet: Sheet, edge: str) -> bool:
    """Whether the first row counts up, and the matrix is square only without it."""
    if (labels := _numbers_on_top(sheet)) is None:
        return False
    reading, as_rewards = sheet.with_header(), without_gaps(sheet)
    is_header = _may_count_states(sheet) and without_gaps(reading) is not None
    could_be_rewards = as_rewards is not None or len(set(sheet.cells.shape)) == 1
    if is_header and (not could_be_rewards or _stand_out(labels, reading.cells)):
        return True
    # A row that was dropped as a gap may instead be the state that the header made one too many.
    if as_rewards is not None and (is_header or len(as_rewards.cells) < len(sheet.cells)):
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


def without_gaps(sheet: Sheet) -> Sheet | None:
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
            return Sheet(cells, sheet.names[down], sheet.columns[across])
    return None


def why_not_square(sheet: Sheet) -> str:
    """Says why `without_gaps` found no matrix."""
    height, width = sheet.used_rows().sum(), sheet.flipped().used_rows().sum()
    has_labels = any(sheet.names) and any(sheet.columns)
    if not has_labels and 0 < max(height, width) <= min(sheet.cells.shape):
        return (
            "its empty rows and columns could be gaps or states without doors; "
            f"delete the gaps, and write {NO_DOOR} in the others"
        )
    return f"it has {height} rows of {width} rewards, and must be square"


def column_order(names: list[str], columns: list[str], size: int) -> list[int]:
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
