"""Other libraries' environments, and users' own, as rljax's."""

import ast
import contextlib
from collections.abc import Iterable, Mapping
from typing import Any


def recipe(name: str, options: Mapping[str, Any]) -> tuple[str, ...]:
    """How an environment was made, for config.json, so that resuming notices a change."""
    return name, *(f"{option}={value!r}" for option, value in sorted(options.items()))


def options_in(saved_recipe: Iterable[str]) -> dict[str, Any]:
    """The options of a saved `recipe` that are Python literals."""
    options = {}
    for name, _, text in (str(part).partition("=") for part in list(saved_recipe)[1:]):
        with contextlib.suppress(ValueError, SyntaxError):
            options[name] = ast.literal_eval(text)
    return options
