"""Training under `jax.disable_jit` and `jax_debug_nans`."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from rljax.types import PyTree

type Program = Callable[[PyTree, PyTree, PyTree], Any]


def mode() -> str | None:
    """Which of JAX's two debugging switches is on in this thread, if either is."""
    switches = "jax_disable_jit", "jax_debug_nans"
    return next((name for name in switches if getattr(jax.config, name)), None)


def watching_for_nans(
    compiled: Program, function: Program, halves: Callable[[PyTree], Sequence[PyTree]] | None
) -> Program:
    """Runs at full speed until a NaN comes out, and then repeats that work operation by operation.

    JAX alone would blame the whole loop. `halves` cuts a call's last argument in two, or gives
    nothing if it is as short as can be, so that only the iteration at fault is repeated slowly.
    """

    def run(problem: PyTree, own: PyTree, shared: PyTree) -> Any:
        with jax.debug_nans(False):
            outputs = compiled(problem, own, shared)
            floats = [x for x in jax.tree.leaves(outputs) if jnp.issubdtype(x.dtype, jnp.inexact)]
            if not any(jnp.isnan(x).any() for x in floats):
                return outputs
        if halves and (parts := halves(shared)):
            return run(problem, run(problem, own, parts[0]), parts[1])
        with jax.disable_jit():
            return function(problem, own, shared)

    return run
