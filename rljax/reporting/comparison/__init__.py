"""`rljax.compare`: tables and figures across agents, environments and swept values."""

import os
from collections.abc import Mapping

from rljax.reporting import notebooks
from rljax.reporting.comparison import pictures, scores, tables
from rljax.reporting.comparison.runs import Folders, collect
from rljax.system.files import make_folder

__all__ = ["Comparison", "compare"]


class Comparison(scores.Comparison):
    """The scores of several agents, which a notebook displays as tables."""

    def _repr_html_(self) -> str:
        return notebooks.as_html(*tables.contents(self))


def compare(
    folders: Folders,
    out: str | os.PathLike[str] | None = None,
    *,
    baseline: str | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
) -> Comparison:
    """Compares the final returns of runs.

    Args:
        folders: Results, run folders, or folders that hold some. A mapping names each agent.
        out: Where to write the tables and figures, each of which replaces its namesake.
        baseline: The agent that the others are set against; by default the first whose name
            shows no settings.
        ranges: By environment, the returns that count as 0 and 1 when environments are pooled.
            By default they are the return at the start of training, and the best run's.
    """
    comparison = Comparison(*collect(folders), baseline, ranges or {})
    if out is not None:
        folder = make_folder(out)
        tables.write(comparison, folder)
        pictures.write(comparison, folder)
    return comparison
