"""Compiling a loop of tiny operations into one CPU kernel.

XLA's CPU runtime dispatches each operation on its own, which takes far longer than a tabular
update. A call that is marked `xla_cpu_small_call`, as its `SmallWhileLoopHoistingPass` marks the
smallest loops, becomes one function instead. That emitter knows only simple operations.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend import core

T = TypeVar("T")

_SIMPLE = frozenset(
    """
    abs add and argmax argmin bitcast_convert_type broadcast_in_dim ceil clamp concatenate
    cond convert_element_type copy cos cumsum custom_jvp_call custom_vmap_call div dynamic_slice
    dynamic_update_slice eq erf_inv exp floor gather ge gt integer_pow iota is_finite jit le log
    log1p logistic lt max min mul mulhi ne neg not or population_count pow random_bits random_fold_in random_seed
    random_split random_unwrap random_wrap reduce_and reduce_max reduce_min reduce_or
    reduce_sum rem reshape rev round scan select_n shift_left shift_right_arithmetic
    shift_right_logical sign sin slice split sqrt square squeeze stack stop_gradient sub tanh tile
    transpose unstack while xor
    """.split()  # noqa: SIM905
)


def primitives(jaxpr: Any) -> set[str]:
    """The names of a program's operations, at any depth."""
    names = {equation.primitive.name for equation in jaxpr.eqns}
    return names.union(*map(primitives, core.subjaxprs(jaxpr)))


def fused(function: Callable[..., T], *args: Any) -> T:
    """`function(*args)`, as one kernel if its operations allow. Use it on a CPU, outside `vmap`."""
    jitted = jax.jit(function)
    result = jitted(*args)
    if not primitives(jitted.trace(*args).jaxpr.jaxpr) <= _SIMPLE:
        return result
    return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")
