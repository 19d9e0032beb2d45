"""Holding Ctrl-C, SIGTERM and their like back until the work is saved."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

_PATIENCE_SECONDS = 5.0
# A closed terminal or a scheduler sends these. They count only while they would kill the process.
_FATAL = [number for number in signal.Signals if number.name in ("SIGHUP", "SIGUSR1", "SIGUSR2")]

_arrivals: list[float] = []  # When each signal came that is being held back.


class _Overdue(KeyboardInterrupt):
    """A signal can wait no longer."""


@contextlib.contextmanager
def deferred() -> Iterator[list[int]]:
    """Yields a list that receives the first signal, and delivers that signal on leaving.

    A second Ctrl-C is not held back.
    """
    received: list[int] = []
    usual, earlier = _handlers(), len(_arrivals)

    def hold(number: int, _: Any) -> None:
        received.append(number)
        _arrivals.append(time.monotonic())
        if number == signal.SIGINT:
            signal.signal(number, usual[number])

    for number in usual:
        signal.signal(number, hold)
    try:
        try:
            yield received
        finally:
            del _arrivals[earlier:]
            for number, handler in usual.items():
                signal.signal(number, handler)
    except _Overdue:
        signal.raise_signal(received[0])
        raise
    if received:
        signal.raise_signal(received[0])


def give_up_if_overdue() -> None:
    """Leaves `deferred` at once if a signal has been held back for several seconds."""
    if _is_main_thread() and _arrivals and time.monotonic() > _arrivals[0] + _PATIENCE_SECONDS:
        raise _Overdue


def _handlers() -> dict[int, Any]:
    """The signals to hold back, each with its handler."""
    fatal = [number for number in _FATAL if signal.getsignal(number) == signal.SIG_DFL]
    numbers = [signal.SIGINT, signal.SIGTERM, *fatal] if _is_main_thread() else []
    handlers = {number: signal.getsignal(number) for number in numbers}
    return {n: handler for n, handler in handlers.items() if handler not in (signal.SIG_IGN, None)}


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
