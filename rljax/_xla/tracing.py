"""Tracing the code as it is now.

JAX keeps a function's trace for as long as the function lives, even after a global that it reads
has changed, or a function that it calls has been redefined. Traces that are made under one revision
are shared with each other, and with no others.
"""

import contextlib
import itertools
from typing import Any

import jax

_REVISION = jax.make_user_context(None)
_NUMBERS = itertools.count(1)


def new_revision() -> int:
    """A revision under which nothing has been traced yet."""
    return next(_NUMBERS)


def current() -> int | None:
    """The revision that is in force, if there is one."""
    return _REVISION.value


def afresh(revision: int | None = None) -> contextlib.AbstractContextManager[Any]:
    """Traces under this revision, or else under the one that is in force, or else a new one."""
    return _REVISION(revision or current() or new_revision())
