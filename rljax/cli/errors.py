"""How a script ends when it cannot finish: one line, and no traceback."""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from typing import Any

from rljax.errors import InputError
from rljax.running.cluster import LostProcessError
from rljax.system import workers


class _Terminated(KeyboardInterrupt):
    """SIGTERM, handled as Ctrl-C is."""


def _terminate(*_: Any) -> None:
    raise _Terminated


def _exit_at_once(code: int) -> None:
    sys.stdout.flush()
    os._exit(code)


@contextlib.contextmanager
def short_errors(advice_if_interrupted: str = "") -> Iterator[None]:
    """Exits with 2 on bad input, 1 on a failed file operation, and 128 + N on signal N."""
    usual = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr, flush=True)
        if isinstance(error, LostProcessError):
            _exit_at_once(1)  # JAX's exit handler would wait for that process, and then abort.
        sys.exit(2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt as stop:
        print(f"Interrupted. {advice_if_interrupted}".strip(), file=sys.stderr)
        code = 128 + (signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT)
        if workers.are_busy():
            _exit_at_once(code)
        sys.exit(code)
    finally:
        signal.signal(signal.SIGTERM, usual)
