"""The device for which XLA compiles a sweep's programs, and its options."""

import functools
import os
from typing import Any

from jaxlib import xla_client

from rljax import fusing
from rljax.agents.linear.base import Incremental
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
_UNWANTED_PASSES = [
    "tree_reduction_rewriter",  # It makes several loops of one sum.
    "cse_barrier_expander",  # Before jaxlib 0.12, it drops each barrier before loops are merged.
]


def compiler_options(traced: Any, device: Any, parameter_bytes: int = 0) -> dict[str, Any]:
    """The options with which a traced program runs fastest."""
    if device.platform != "cpu":
        return {}
    # The library's sums are slower than XLA's own loops, so it gets only matrix products.
    library, unwanted = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT", _UNWANTED_PASSES
    has_threads = parameter_bytes >= _PARAMETER_BYTES_WORTH_THREADS
    if fusing.is_one_kernel(traced.jaxpr.jaxpr):  # Its emitter knows no library, barrier or thread.
        library, unwanted, has_threads = "", [], False
    if not has_threads:
        unwanted = [*unwanted, "cpu-parallel-task-assigner"]
    schedule = "CONCURRENCY" if has_threads else "MEMORY"
    return _CPU_OPTIONS | {
        "xla_cpu_experimental_ynn_fusion_type": library,
        "xla_cpu_scheduler_type": f"CPU_SCHEDULER_TYPE_{schedule}_OPTIMIZED",
        "xla_disable_hlo_passes": ",".join(unwanted),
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
        return xla_client.make_cpu_client(asynchronous=False).devices()[0]
    finally:
        del os.environ[_THREADS]
        os.environ.update({} if before is None else {_THREADS: before})
