"""The floor under an agent's time: its matrix products, at this machine's peak speed."""

import math
import time
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core

import rljax


def flops_per_step(agent: rljax.Agent, env: rljax.Environment) -> float:
    """Counts the traced iteration. A choice counts its dearest branch, and a `while` one turn."""
    state = jax.eval_shape(rljax.init, agent, env, 0, 1)
    traced = jax.make_jaxpr(lambda state: rljax.advance(agent, env, state, 1))(state)
    return _count(traced.jaxpr) / agent.rollout_size


def peak_flops(side: int = 2048) -> float:
    """The best of a few large float32 products, on every core."""
    matrix, product, seconds = jnp.ones((side, side)), jax.jit(jnp.matmul), []
    for _ in range(8):
        started = time.perf_counter()
        product(matrix, matrix).block_until_ready()
        seconds.append(time.perf_counter() - started)
    return 2 * side**3 / min(seconds)


def _count(jaxpr: Any) -> int:
    total = 0
    for equation in jaxpr.eqns:
        name, inner = (
            equation.primitive.name,
            [*map(_count, core.jaxprs_in_params(equation.params))],
        )
        if name == "dot_general":
            (summed, _), _ = equation.params["dimension_numbers"]
            depth = math.prod(equation.invars[0].aval.shape[axis] for axis in summed)
            total += 2 * depth * equation.outvars[0].aval.size
        total += max(inner) if name == "cond" else sum(inner) * equation.params.get("length", 1)
    return total
