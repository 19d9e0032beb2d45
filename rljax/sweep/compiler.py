"""The device for which XLA compiles a sweep's programs, and its options."""

import functools
import os
from collections.abc import Callable
from typing import Any

from jaxlib import xla_client

from rljax import fusing
from rljax.agents.linear.base import Incremental
from rljax.errors import InputError
from rljax.sweep import reuse
from rljax.types import Agent

# With fewer, handing work to another thread takes longer than the work does.
_PARAMETER_BYTES_WORTH_THREADS = 200_000

_THREADS = "PJRT_NPROC"  # A new client reads the size of its pool from this variable.

_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # A max need not pass NaN on: divergence shows in the parameters and the losses.
    "xla_cpu_enable_fast_min_max": True,
    # Without this, XLA copies a whole table that one step both reads and writes.
    "xla_cpu_copy_insertion_use_region_analysis": True,
}
_PRODUCTS_ONLY = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"  # The library's sums are slower than XLA's.

# Passes to turn off. One shares a loop among threads, and one makes several loops of a sum.
_SHARE_LOOPS, _SPLIT_SUMS = "cpu-parallel-task-assigner", "tree_reduction_rewriter"


def compile_later(traced: Any, device: Any, parameter_bytes: int = 0) -> Callable[[], Any]:
    """Lowers a traced program. The result compiles it, and may be called on another thread."""
    lowered, jaxpr = _lowered(traced), traced.jaxpr.jaxpr
    options = _cpu_options(jaxpr, parameter_bytes) if device.platform == "cpu" else {}
    return reuse.once(traced, lowered, device, options)


def _cpu_options(jaxpr: Any, parameter_bytes: int) -> dict[str, Any]:
    if fusing.is_one_kernel(jaxpr):  # Its emitter knows neither the library nor threads.
        return _options([_SHARE_LOOPS], library="")
    has_threads = parameter_bytes >= _PARAMETER_BYTES_WORTH_THREADS
    passes_off = [_SPLIT_SUMS] if has_threads else [_SPLIT_SUMS, _SHARE_LOOPS]
    return _options(passes_off) | {"xla_cpu_multi_thread_eigen": has_threads}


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


def _options(passes_off: list[str], library: str = _PRODUCTS_ONLY) -> dict[str, Any]:
    order = "MEMORY" if _SHARE_LOOPS in passes_off else "CONCURRENCY"
    return _CPU_OPTIONS | {
        "xla_cpu_experimental_ynn_fusion_type": library,
        "xla_cpu_scheduler_type": f"CPU_SCHEDULER_TYPE_{order}_OPTIMIZED",
        "xla_disable_hlo_passes": ",".join(passes_off),
    }


def device_for(agent: Agent, device: Any) -> Any:
    """`device` or, for steps on a table, the same CPU without XLA's threads.

    From jaxlib 0.12, a kernel that reads arrays of over 256 kB is taken apart again if there are
    threads, and its steps then take thirty times as long.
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
