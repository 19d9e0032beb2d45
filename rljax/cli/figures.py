"""The command line that draws the figures."""

import dataclasses
import sys
from collections.abc import Sequence

from rljax.cli.errors import short_errors
from rljax.cli.flags import Flags, out_folder
from rljax.figures import FIGURES, TEXTBOOK
from rljax.reporting import plots
from rljax.running.process import tune_process
from rljax.settings import POSITIVE, SEED, build, setting
from rljax.system.files import make_folder

_SETS = {"textbook": TEXTBOOK, "all": FIGURES}


@dataclasses.dataclass(frozen=True)
class Command:
    """The flags."""

    figure: str = setting(
        "textbook",
        "Which to draw. The textbook's take seconds, and the others minutes.",
        choices=(*_SETS, *FIGURES),
    )
    out: str = setting("runs/figures", "The folder, in which a figure replaces its namesake.")
    seed: int = setting(0, "The first seed.", SEED)
    num_seeds: int | None = setting(
        None, "Runs to average; by default, the figure's own.", POSITIVE
    )


def main(argv: Sequence[str] | None = None) -> None:
    """Saves each chosen figure as a PNG file."""
    flags = Flags()
    flags.define("Flags", Command)
    with short_errors():
        flags.answer_help(argv := argv or sys.argv, "Draws figures.")
        command = build(Command, flags.parse(argv))
        folder = make_folder(out_folder(command.out))
        tune_process()
        count = {"num_seeds": command.num_seeds} if command.num_seeds else {}
        for name in _SETS.get(command.figure, [command.figure]):
            plots.save(FIGURES[name](command.seed, **count), folder / f"{name}.png")
            print(folder / f"{name}.png", flush=True)
