"""Calling a NumPy function from compiled code."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

# Runs call from several threads, and a user's function need not be safe for that.
_ONE_AT_A_TIME = threading.Lock()
_failures: list[Exception] = []


def call(function: Callable[..., Any], like: Any, *args: Any, vmap_method: str) -> Any:
    """`jax.pure_callback`, but with NumPy arguments, which are valid only during the call."""

    def with_arrays(*args: Any) -> Any:
        with _ONE_AT_A_TIME:
            try:
                return function(*jax.tree.map(np.asarray, args))
            except Exception as error:
                _failures.append(error)
                raise

    def fill(_context: Any, outputs: Any, *args: Any) -> None:
        jax.tree.map(lambda out, x: np.copyto(np.asarray(out), x), outputs, with_arrays(*args))

    # On a CPU, pure_callback copies its arguments on the threads that run programs, and so never
    # returns once every thread is in one (jax#24255).
    return jax.lax.platform_dependent(
        *args,
        cpu=buffer_callback(fill, like, vmap_method=vmap_method),
        default=lambda *args: jax.pure_callback(with_arrays, like, *args, vmap_method=vmap_method),
    )


@contextlib.contextmanager
def original_errors() -> Iterator[None]:
    """Raises what a called function raised, in place of XLA's long account of it."""
    _failures.clear()
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError):
        if not _failures:
            raise
        raise _failures[0] from _failures[0].__cause__
