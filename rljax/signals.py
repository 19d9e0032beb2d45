"""Holding Ctrl-C and SIGTERM back until the work is saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def deferred() -> Iterator[list[int]]:
    """Yields a list that receives the first signal, and delivers that signal on leaving.

    A second Ctrl-C is not held back.
    """
    received: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, signal.SIGTERM] if in_main_thread else []
    usual: dict[int, Any] = {number: signal.getsignal(number) for number in numbers}
    usual = {n: handler for n, handler in usual.items() if handler not in (signal.SIG_IGN, None)}

    def hold(number: int, _: Any) -> None:
        received.append(number)
        if number == signal.SIGINT:
            signal.signal(number, usual[number])

    for number in usual:
        signal.signal(number, hold)
    try:
        yield received
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
