"""Tables as CSV."""

import csv
import io
import re

import numpy as np

from rljax.running.sweep.history import Columns

# What a spreadsheet would run as a formula. A signed number is not one.
_FORMULA = re.compile(r"[=@]|[+-](?![\d.e+-]+$)")


def to_csv(table: Columns, header: bool = False) -> bytes:
    """Encodes the rows. NaN becomes an empty cell, and text stays text in a spreadsheet."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if header:
        writer.writerow(table)
    writer.writerows(zip(*map(_cells, table.values()), strict=True))
    return text.getvalue().encode()


def _cells(column: np.ndarray) -> list[str]:
    # Most columns repeat a few values, and formatting is the slow part.
    values, positions = np.unique(column, return_inverse=True)
    cells = values.astype(str).tolist()
    if column.dtype.kind == "f":
        cells = ["" if cell == "nan" else cell for cell in cells]
    elif column.dtype.kind == "U":
        cells = [f"'{cell}" if _FORMULA.match(cell) else cell for cell in cells]
    return np.array(cells, object)[positions].tolist()
