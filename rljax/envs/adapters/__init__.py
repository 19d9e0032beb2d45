"""Other libraries' environments, and users' own, as rljax's."""

import ast
import contextlib
import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Any


@dataclasses.dataclass(frozen=True, eq=False)
class Origin:
    """What to call an adapted environment, and the classes, functions and options that made it."""

    title: str
    sources: dict[str, Any]


def recipe(name: str, options: Mapping[str, Any]) -> tuple[str, ...]:
    """How an environment was made, for config.json, so that resuming notices a change."""
    return name, *(f"{option}={_spelled(value)}" for option, value in sorted(options.items()))


def _spelled(value: Any) -> str:
    """A value's `repr`, without the addresses and the order that differ between processes."""
    if isinstance(value, set) and value:
        return f"{{{', '.join(sorted(map(_spelled, value)))}}}"
    return repr(value) if isinstance(value, str) else re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def options_in(saved_recipe: Iterable[str]) -> dict[str, Any]:
    """The options of a saved `recipe` that are Python literals."""
    options = {}
    for name, _, text in (str(part).partition("=") for part in list(saved_recipe)[1:]):
        with contextlib.suppress(ValueError, SyntaxError):
            options[name] = ast.literal_eval(text)
    return options
