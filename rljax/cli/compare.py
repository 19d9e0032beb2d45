"""The command line that compares run folders."""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path

from rljax.cli.errors import short_errors
from rljax.cli.flags import Flags, new_folder, out_folder, split_assignments
from rljax.errors import InputError
from rljax.reporting.comparison import Comparison, compare, tables
from rljax.settings import Setting, build, setting

_USAGE = """\
Compares saved runs: python -m experiments.compare DIR… [flags]

A DIR is a run folder, or a folder that holds some. NAME=DIR names the agent in it."""


@dataclasses.dataclass(frozen=True)
class Command:
    """The flags."""

    out: str | None = setting(None, "For the tables and figures; by default a new one under runs/.")
    baseline: str | None = setting(
        None, "The agent to set the others against; by default the first plain one."
    )


def main(argv: Sequence[str] | None = None) -> Comparison:
    """Prints the tables, and saves them with the figures."""
    flags = Flags()
    flags.define("Flags", Command)
    doc = "NAME=LOW,HIGH gives the returns that count as 0 and 1 on an environment. Repeatable."
    flags.add("Flags", Setting("range", None, list, doc=doc))
    with short_errors():
        flags.answer_help(argv := argv or sys.argv, _USAGE)
        given, folders = flags.parse_with_arguments(argv)
        command = build(Command, given)
        out = new_folder("comparison") if command.out is None else out_folder(command.out)
        texts = split_assignments("range", given.get("range", []), name=r".+")
        ranges = {env: _parse_range(text) for env, text in texts.items()}
        comparison = compare(map(_named, folders), out, baseline=command.baseline, ranges=ranges)
        tables.show(comparison)
        print(f"The tables and figures are in {out}")
        return comparison


def _named(text: str) -> str | tuple[str, str]:
    name, equals, folder = text.partition("=")
    if not (folder if equals else text):  # Most likely an unset shell variable.
        raise InputError(f"expected a folder, not {text!r}")
    return (name, folder) if equals and not Path(text).exists() else text


def _parse_range(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise InputError(f"--range needs NAME=LOW,HIGH, not {text!r}") from None
    return low, high
