"""Going on without an interface that a later JAX has changed."""

import contextlib
import warnings
from collections.abc import Iterator

_causes: list[str] = []


@contextlib.contextmanager
def fast_path() -> Iterator[None]:
    """Leaves its block if an interface in it is gone, so that the plain code after it runs."""
    try:
        yield
    except (ImportError, AttributeError, TypeError) as error:
        warn_once(error)


def warn_once(error: Exception) -> None:
    """Tells the user about the first fast path that is lost."""
    if not _causes:
        _causes.append(str(error).partition("\n")[0])
        warnings.warn(
            f"this version of JAX lacks something that rljax uses for speed ({_causes[0]}). "
            "Training goes on without it, more slowly, and may draw other random numbers.",
            stacklevel=2,
        )
