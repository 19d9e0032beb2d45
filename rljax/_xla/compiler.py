"""The device for which XLA compiles a sweep's programs, and its options."""

import functools
import os
from collections.abc import Callable
from typing import Any

import jax

from rljax._xla import fusing, reuse
from rljax._xla.fallback import fast_path, warn_once
from rljax.errors import InputError

_THREADS = "PJRT_NPROC"  # A new client reads the size of its pool from this variable.

_PRODUCTS, _SUMS = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT", "LIBRARY_FUSION_TYPE_REDUCE"
_WIDE = 256
_LONG_SUM = 4096  # With fewer terms, the matrix library's sums are slower than XLA's own.

_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    # This keeps small operations on one thread. Handing one over takes longer than it does.
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    # This pass makes several loops of one sum.
    "xla_disable_hlo_passes": "tree_reduction_rewriter",
}
# Without this, a GPU may add up a scatter or a convolution in any order, and no run would repeat.
_OPTIONS: dict[str, dict[str, Any]] = {"gpu": {"xla_gpu_exclude_nondeterministic_ops": True}}


def compile_later(traced: Any, device: Any) -> Callable[[], Any]:
    """Lowers a traced program. The result compiles it, and may be called on another thread.

    Trace it with `keep_unused`, or its text will not say which of its arguments it reads.
    """
    lowered = _lowered(traced)
    tuned = lowered.compile
    with fast_path():
        text = lowered.as_text()
        is_cpu = device.platform == "cpu"
        options = _cpu_options(traced.jaxpr, text) if is_cpu else _OPTIONS.get(device.platform, {})
        tuned = reuse.once(traced, lowered, text, device, options)

    def compile_program() -> Any:
        try:
            return tuned()
        except jax.errors.JaxRuntimeError as error:  # A later XLA may have dropped an option.
            program = lowered.compile()
            warn_once(error)
            return program

    return compile_program


def _cpu_options(jaxpr: Any, text: str) -> dict[str, Any]:
    """The matrix library gets the products and any long sums. Convolutions get every core."""
    equations = fusing.equations(jaxpr)
    has_long_sums = _has_products(equations) and any(map(_has_long_rows, equations))
    library = [_PRODUCTS, _SUMS] if has_long_sums else [_PRODUCTS]
    return _CPU_OPTIONS | {
        "xla_cpu_experimental_ynn_fusion_type": ",".join(library),
        "xla_cpu_multi_thread_eigen": "stablehlo.convolution" in text,
    }


def _has_products(equations: list[Any]) -> bool:
    return any(x.primitive.name in ("dot_general", "conv_general_dilated") for x in equations)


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


def lacks_products(jaxpr: Any) -> bool:
    """Whether a program is known to have no matrix products, as that of a table has none."""
    with fast_path():
        return not _has_products(fusing.equations(jaxpr))
    return False


def is_faster_in_bfloat16(device: Any, width: int) -> bool:
    """Whether a device is known to gain from bfloat16, where the widest product has that width."""
    with fast_path():
        from numpy._core._multiarray_umath import __cpu_features__

        return (
            device.platform == "cpu"
            and width >= _WIDE
            and __cpu_features__.get("AVX512BF16", False)
        )
    return False


def device_for(has_no_products: bool, device: Any) -> Any:
    """`device` or, for a program without matrix products, the same CPU without XLA's threads.

    If there are threads, XLA takes apart a kernel that reads arrays of over 256 kB, and then
    dispatches each of its operations on its own.
    """
    with fast_path():
        if device.platform == "cpu" and has_no_products:
            return _cpu_without_threads()
    return device


@functools.cache
def _cpu_without_threads() -> Any:
    """A client of its own, which runs a program on the calling thread. JAX's own is untouched."""
    from jaxlib import xla_client

    before = os.environ.get(_THREADS)
    os.environ[_THREADS] = "1"
    try:
        client: Any = xla_client.make_cpu_client(asynchronous=False)
        return client.devices()[0]
    finally:
        del os.environ[_THREADS]
        os.environ.update({} if before is None else {_THREADS: before})
