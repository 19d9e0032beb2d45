"""The device for which XLA compiles a sweep's programs, and its options."""

import functools
import os
from collections.abc import Callable
from typing import Any

from jaxlib import xla_client

from rljax.agents.linear.base import Incremental
from rljax.errors import InputError
from rljax.sweep import reuse
from rljax.types import Agent

_THREADS = 200_000

_THREADS = "PJRT_NPROC"  # A new client reads the size of its pool from this variable.

_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # These two keep small operations on one thread. Handing one over takes longer than it does.
    "xla_cpu_multi_thread_eigen": False,
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    # The matrix library gets only the products. Its short sums are slower than XLA's own.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    # This pass makes several loops of one sum.
    "xla_disable_hlo_passes": "tree_reduction_rewriter",
}


def compile_later(traced: Any, device: Any) -> Callable[[], Any]:
    """Lowers a traced program. The result compiles it, and may be called on another thread."""
    options = dict(_CPU_OPTIONS) if device.platform == "cpu" else {}
    return reuse.once(traced, _lowered(traced), device, options)


def _lowered(traced: Any) -> Any:
    try:
        return traced.lower()
    except ValueError as error:
        if "closed over constant" not in str(error):
            raise
        raise InputError(
            "the agent or the environment reads a global array that device_put has tied to a "
            "device; make it a field, or a NumPy array"
        ) from error


def device_for(agent: Agent, device: Any) -> Any:
    """`device` or, for steps on a table, the same CPU without XLA's threads.

    If there are threads, XLA takes apart a kernel that reads arrays of over 256 kB, and its steps
    then take thirty times as long.
    """
    is_table_on_cpu = device.platform == "cpu" and isinstance(agent, Incremental)
    return _cpu_without_threads() if is_table_on_cpu else device


@functools.cache
def _cpu_without_threads() -> Any:
    """A client of its own, which runs a program on the calling thread. JAX's own is untouched."""
    before = os.environ.get(_THREADS)
    os.environ[_THREADS] = "1"
    try:
        client: Any = xla_client.make_cpu_client(asynchronous=False)
        return client.devices()[0]
    finally:
        del os.environ[_THREADS]
        os.environ.update({} if before is None else {_THREADS: before})
