"""Texts for plain data, which are the same in every process."""

import decimal
import enum
import numbers
import os
import re
from collections import deque
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

import jax
import numpy as np

from rljax._xla.arrays import as_numbers
from rljax.user_code.records import digest

_MAX_DEPTH = 16  # A list can hold itself.
_SPELLED = numbers.Number | decimal.Decimal | bytes | range | slice | np.dtype | re.Pattern


class _NotPlainError(Exception):
    """The data holds a function or an object."""


def text_of(value: Any, project: Path) -> str | None:
    """A few numbers as they are, other data as a digest, and None for anything else.

    Strings never show, since one could be a secret. Paths count from the `project` folder.
    """
    try:
        text = _spelled(value, project, 0)
    except _NotPlainError:
        return None
    return text if len(text) <= 40 and not {*"'\""} & {*text} else f"#{digest(text)}"


def array_text(value: Any) -> str:
    """An array's type and shape, and a digest of its numbers."""
    array = np.asarray(as_numbers(value))
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    return f"{array.dtype}{list(array.shape)} #{digest(data)}"


def _spelled(value: Any, project: Path, depth: int) -> str:
    def inner(item: Any) -> str:
        return _spelled(item, project, depth + 1)

    if depth > _MAX_DEPTH or isinstance(value, jax.core.Tracer):
        raise _NotPlainError
    if isinstance(value, enum.Enum):
        return f"{value.name}: {inner(value.value)}"
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        array = np.asarray(as_numbers(value))
        return (
            inner(array.tolist()) if array.size <= 8 or array.dtype == object else array_text(array)
        )
    if value is None or value is ... or isinstance(value, _SPELLED):
        return repr(value)
    if isinstance(value, str | PurePath):
        return repr(_portable(str(value), project))
    if isinstance(value, tuple | list | deque) and not hasattr(value, "_fields"):
        return f"[{', '.join(map(inner, value))}]"
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(inner, value)))}}}"
    if isinstance(value, Mapping):  # One that was made from a set has no fixed order.
        return f"{{{', '.join(sorted(f'{inner(k)}: {inner(v)}' for k, v in value.items()))}}}"
    raise _NotPlainError


def _portable(text: str, project: Path) -> str:
    """A path in or beside the project's folder moves with it."""
    around = project.parent if len(project.parts) > 2 else project
    if text.startswith(str(around)) and Path(text).is_relative_to(around):
        return os.path.relpath(text, project)
    return text
