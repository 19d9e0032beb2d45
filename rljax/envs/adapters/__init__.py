"""Other libraries' environments, and users' own, as rljax's."""

from collections.abc import Mapping
from typing import Any


def recipe(name: str, options: Mapping[str, Any]) -> tuple[str, ...]:
    """How an environment was made, for config.json, so that resuming notices a change."""
    return name, *(f"{option}={value!r}" for option, value in sorted(options.items()))
