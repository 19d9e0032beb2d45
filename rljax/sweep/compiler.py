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

_THREADS = "PJRT_NPROC"  # A new client reads the size of its pool from this variable.

_PRODUCTS, _SUMS = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT", "LIBRARY_FUSION_TYPE_REDUCE"
_LONG_SUM = 4096  # With fewer terms, the matrix library's sums are slower than XLA's own.

_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # These two keep small operations on one thread. Handing one over takes longer than it does.
    "xla_cpu_multi_thread_eigen": False,
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    # This pass makes several loops of one sum.
    "xla_disable_hlo_passes": "tree_reduction_rewriter",
}


def compile_later(traced: Any, device: Any) -> Callable[[], Any]:
    """Lowers a traced program. The result compiles it, and may be called on another thread.

    Trace it with `keep_unused`, or its text will not say which of its arguments it reads.
    """
    options = _cpu_options(traced.jaxpr) if device.platform == "cpu" else {}
    return reuse.once(traced, _lowered(traced), device, options)


def _cpu_options(jaxpr: Any) -> dict[str, Any]:
    """The matrix library gets the products and, if a network has long ones, the sums."""
    equations = list(fusing.equations(jaxpr))
    is_network = any(x.primitive.name == "dot_general" for x in equations)
    library = (
        [_PRODUCTS, _SUMS] if is_network and any(map(_has_long_rows, equations)) else [_PRODUCTS]
    )
    return _CPU_OPTIONS | {"xla_cpu_experimental_ynn_fusion_type": ",".join(library)}


def _has_long_rows(equation: Any) -> bool:
    """Whether it sums several long rows, as the gradient of a convolution's bias does."""
    if equation.primitive.name != "reduce_sum":
        return False
    terms, sums = equation.invars[0].aval.size, equation.outvars[0].aval.size
    return sums > 1 and terms >= _LONG_SUM * sums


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

    If there are threads, XLA takes apart a kernel that reads arrays of over 256 kB, and then
    dispatches each of its operations on its own.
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
