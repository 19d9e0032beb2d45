"""Threads for compiled work. Python handles no signal while its main thread is inside XLA."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait

from rljax.system import signals

_NAME = "rljax-worker"


def count_cores() -> int:
    """The cores that this process may use."""
    return os.process_cpu_count() or 1


def run[T](jobs: Iterable[Callable[[], T]], threads: int | None = None) -> list[T]:
    """Starts each job as it comes, and returns their results. A signal does not wait for them."""
    pool, is_interrupted = ThreadPoolExecutor(threads, _NAME), False
    try:
        results = []
        for future in [pool.submit(job) for job in jobs]:
            while not future.done():
                wait([future], timeout=0.1)
                signals.give_up_if_overdue()
            results.append(future.result())
        return results
    except KeyboardInterrupt:
        is_interrupted = True
        raise
    finally:
        pool.shutdown(wait=not is_interrupted, cancel_futures=True)


def are_busy() -> bool:
    """Whether work that a signal left behind is still running. Python's exit would wait for it."""
    return any(thread.name.startswith(_NAME) for thread in threading.enumerate())
