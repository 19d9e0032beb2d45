"""Calling a NumPy function from compiled code, and passing arrays between processes."""

import contextlib
import ctypes
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from rljax._xla.fallback import fast_path

# Runs call from several threads, and a user's function need not be safe for that.
_ONE_AT_A_TIME = threading.Lock()
_this_thread = threading.local()
_failures: list[Exception] = []


def call(
    function: Callable[..., Any],
    like: Any,
    *args: Any,
    vmap_method: str,
    is_thread_safe: bool = False,
) -> Any:
    """`jax.pure_callback`, but with NumPy arguments, which are valid only during the call."""
    lock = contextlib.nullcontext() if is_thread_safe else _ONE_AT_A_TIME
    (leaves, inputs), (shapes, outputs) = jax.tree.flatten(args), jax.tree.flatten(like)

    def with_arrays(*leaves: Any) -> list[Any]:
        _keep_thread_state()
        with lock:
            try:
                return jax.tree.leaves(
                    function(*jax.tree.unflatten(inputs, map(np.asarray, leaves)))
                )
            except Exception as error:
                _failures.append(error)
                raise

    def fill(_context: Any, buffers: Any, *leaves: Any) -> None:
        for buffer, array in zip(buffers, with_arrays(*leaves), strict=True):
            np.asarray(buffer)[...] = array

    def plain(*leaves: Any) -> Any:
        return jax.pure_callback(with_arrays, shapes, *leaves, vmap_method=vmap_method)

    # On a CPU, pure_callback copies its arguments on the threads that run programs, and so never
    # returns once every thread is in one (jax#24255).
    direct = plain
    with fast_path():
        from jax.experimental.buffer_callback import buffer_callback

        direct = buffer_callback(fill, shapes, vmap_method=vmap_method)
    results = jax.lax.platform_dependent(*leaves, cpu=direct, default=plain)
    return jax.tree.unflatten(outputs, results)


def all_gather(array: np.ndarray) -> np.ndarray:
    """Every process's array, stacked in their order."""
    from jax.experimental.multihost_utils import process_allgather

    return process_allgather(array)


def _keep_thread_state() -> None:
    """Python would make and free a state for XLA's thread in every call, which doubles its time."""
    if not hasattr(_this_thread, "is_kept"):
        ctypes.pythonapi.PyGILState_Ensure()
        _this_thread.is_kept = True


@contextlib.contextmanager
def original_errors() -> Iterator[None]:
    """Raises what a called function raised, in place of XLA's long account of it."""
    _failures.clear()
    try:
        yield
    except jax.errors.JaxRuntimeError, ValueError:
        if not _failures:
            raise
        raise _failures[0] from _failures[0].__cause__
