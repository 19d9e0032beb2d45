"""The one exception that means "fix your input", as opposed to a fault in rljax."""

import difflib
import importlib
import sysconfig
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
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
    """Imports an optional dependency, or says how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        # gymnax caps jax, although it runs on the newest.
        apart = " && pip install --no-deps gymnax" if extra == "gymnax" else ""
        raise InputError(f"this needs {module}: pip install 'rljax[{extra}]'{apart}") from None


def call_user(name: str, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Calls a user's code, and says in one line where it failed, if it does."""
    try:
        return function(*args, **options)
    except InputError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        places = [f" ({f.filename}, line {f.lineno})" for f in frames if _is_users(f.filename)]
        cause = str(error).partition("\n")[0] + "".join(places[-1:])
        raise InputError(f"{name} raised {type(error).__name__}: {cause}") from error


def _is_users(filename: str) -> bool:
    libraries = "<", sysconfig.get_path("stdlib"), str(Path(__file__).parent)
    return "-packages" not in filename and not filename.startswith(libraries)
