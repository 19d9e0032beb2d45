"""Compiling a loop of tiny operations into one CPU kernel.

XLA's CPU runtime dispatches each operation on its own, which takes far longer than a tabular
update. A call that is marked `xla_cpu_small_call`, as its `SmallWhileLoopHoistingPass` marks the
smallest loops, becomes one function instead. That emitter knows only simple operations.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from rljax._xla.arrays import as_numbers
from rljax._xla.fallback import fast_path

_SIMPLE = frozenset(
    """
    abs add and argmax argmin bitcast_convert_type broadcast_in_dim ceil clamp concatenate
    cond convert_element_type copy cos cumsum custom_jvp_call custom_vmap_call div dynamic_slice
    dynamic_update_slice eq erf_inv exp floor gather ge gt integer_pow iota is_finite jit le log
    log1p logistic lt max min mul mulhi ne neg not or population_count pow random_bits
    optimization_barrier random_fold_in random_seed
    random_split random_unwrap random_wrap reduce_and reduce_max reduce_min reduce_or
    reduce_sum rem reshape rev round scan select_n shift_left shift_right_arithmetic
    shift_right_logical sign sin slice split sqrt square squeeze stack stop_gradient sub tanh tile
    transpose unstack while xor
    """.split()  # noqa: SIM905
)


def nested(jaxpr: Any) -> Iterator[Any]:
    """A program, and those inside it at any depth. Call it on a `fast_path`."""
    from jax.extend.core import subjaxprs

    yield jaxpr
    for inner in subjaxprs(jaxpr):
        yield from nested(inner)


def equations(jaxpr: Any) -> list[Any]:
    """A program's operations, at any depth."""
    return [equation for program in nested(jaxpr) for equation in program.eqns]


def fused[T](function: Callable[..., T], *args: Any) -> T:
    """`function(*args)`, as one kernel if its operations allow. Use it on a CPU, outside `vmap`."""
    if not all(jnp.size(leaf) for leaf in jax.tree.leaves(args)):
        return function(*args)

    @jax.jit
    def kernel(*args: Any) -> tuple[T, Array]:
        # The emitter aborts on an argument that nothing reads, so this reads a little of each.
        return function(*args), sum(map(_first_number, jax.tree.leaves(args)), jnp.float32(0))

    outputs, program = kernel(*args), kernel.trace(*args).jaxpr
    with fast_path():
        from jax.experimental.xla_metadata import set_xla_metadata

        if all(map(_is_simple, equations(program))):
            outputs = set_xla_metadata(outputs, xla_cpu_small_call="true", inlineable="false")
            outputs = jax.lax.optimization_barrier(outputs)
    return outputs[0]


def _is_simple(equation: Any) -> bool:
    if equation.primitive.name.startswith("scatter"):  # XLA makes a plain store of one index.
        return math.prod(equation.invars[1].aval.shape[:-1]) == 1
    return equation.primitive.name in _SIMPLE


def _first_number(x: Array) -> Array:
    x = as_numbers(x)
    return jax.lax.slice(x, [0] * x.ndim, [1] * x.ndim).reshape(()).astype(jnp.float32)
