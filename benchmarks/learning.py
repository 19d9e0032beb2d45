"""Regenerates docs/results.md: python -m benchmarks.learning [REGEX…].

With regular expressions, only the rows whose commands match are trained, and the others are kept.
Without, every row is, but for those of Atari and MuJoCo, which take hours on a CPU.
"""

import re
import sys
from pathlib import Path

import numpy as np
from absl import app, flags

from benchmarks.commands import FIRST_SEED, run_script, short
from benchmarks.rows import PUBLISHED, SECTIONS, Row
from rljax import stats
from rljax.reporting.comparison.tables import spell
from rljax.system import files

PAGE = Path(__file__).parent.parent / "docs" / "results.md"

_MOST_SEEDS = flags.DEFINE_integer("most_seeds", 32, "Cuts rows short.", lower_bound=1)
_KEEP = flags.DEFINE_string("keep", None, "A folder in which to keep each row's run folder.")

_COLUMNS = "command", "steps", "IQM (95% interval)", "worst", "at the goal", "training", "published"
_UNMEASURED = ["", "not measured", "", "", ""]


def measure(row: Row) -> list[str]:
    """Trains one row, and returns its cells between the command and the published score."""
    row = row._replace(seeds=min(row.seeds, _MOST_SEEDS.value))
    budget = f"--num_seeds={row.seeds} --eval_episodes={row.episodes} --num_evals=1 --num_logs=20"
    out = Path(_KEEP.value, re.sub(r"\W+", "_", row.command)) if _KEEP.value else None
    outcome = run_script(f"{row.command} --seed={FIRST_SEED} {budget}", out=out)
    result, scores = outcome.result, outcome.result.eval_returns
    steps = short(max(run.steps for run in result.runs))
    print(
        f"{row.command}: {scores.round(2).tolist()} in {outcome.process.seconds:.0f} s", flush=True
    )
    if diverged := np.isnan(scores).sum():
        return [steps, f"{diverged} of {row.seeds} diverged", "", "", ""]
    training = stats.iqm([result.curve("episode_return")[1][:, -1]])
    reached = (
        "" if row.goal is None else f"{(scores >= row.goal).sum()} of {row.seeds} at {row.goal}"
    )
    figures = spell(stats.estimate(stats.iqm, [scores])), f"{scores.min():.4g}"
    return [
        x.replace("-", "−") for x in (steps, *figures, reached, f"{float(f'{training:.3g}'):g}")
    ]


def updated(page: str, new: dict[str, list[str]]) -> str:
    """The page with its introduction kept, and its tables laid out anew."""
    lines = (line.strip("|").split("|") for line in page.splitlines() if line.startswith("| `"))
    cells = {first.strip(" `"): [x.strip() for x in rest[:-1]] for first, *rest in lines} | new
    parts = [page.partition("\n## ")[0].rstrip()]
    for title, rows in SECTIONS.items():
        table = [_COLUMNS, ["---"] * len(_COLUMNS)]
        for command, *_ in rows:
            published = PUBLISHED.get(command, "")
            table.append([f"`{command}`", *cells.get(command, _UNMEASURED), published])
        parts += [f"## {title}", "\n".join(f"| {' | '.join(line)} |" for line in table)]
    return "\n\n".join(parts) + "\n"


def main(argv: list[str]) -> None:
    """Trains the rows pattern by pattern, and saves the page after each."""
    patterns, rows = argv[1:], [row for section in SECTIONS.values() for row in section]
    chosen = [row for pattern in patterns for row in rows if re.search(pattern, row.command)]
    if patterns and not chosen:
        sys.exit("error: no row's command matches")
    for row in dict.fromkeys(chosen or [row for row in rows if not row.is_long]):
        new = {row.command: measure(row)}
        files.write_bytes(PAGE, updated(PAGE.read_text("utf-8"), new).encode())


if __name__ == "__main__":
    app.run(main)
