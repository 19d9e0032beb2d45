"""The one exception that means "fix your input", as opposed to a fault in rljax."""

import difflib
import importlib
from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """A setting, file or folder cannot be used. The message names the cause."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Builds the error for a name that is not among `known`, suggesting the nearest."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    if nearest:
        return InputError(f"unknown {kind} {name!r}; did you mean {by_lower_case[nearest[0]]!r}?")
    return InputError(f"unknown {kind} {name!r}; choose from {', '.join(by_lower_case.values())}")


def import_extra(module: str, extra: str) -> Any:
    """Imports an optional dependency, or names the extra that installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        raise InputError(f"this needs {module}: pip install 'rljax[{extra}]'") from None
