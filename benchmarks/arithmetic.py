"""The floor under an agent's time: its matrix products, at this machine's peak speed."""

import collections
import math
import re
import tempfile
import time
from pathlib import Path

import jax
import jax.numpy as jnp

import rljax
from rljax._xla.compiler import compile_later

_ARRAY = re.compile(r"%(\S+) = \w+\[([\d,]*)\]")
_PRODUCT = re.compile(r" dot\(%([^,]+), .*lhs_contracting_dims=\{([\d,]*)\}")


def flops_per_step(agent: rljax.Agent, env: rljax.Environment) -> float:
    """Adds up the products that the compiled loop runs on a CPU, as the profiler counts them.

    It misses those of an inner loop that is compiled into one kernel.
    """
    iterations = max(2, min(20, 4000 // agent.rollout_size))
    state = jax.jit(lambda: rljax.init(agent, env, 0, 10**6))()
    traced = jax.jit(lambda state: rljax.advance(agent, env, state, iterations)).trace(state)
    program = compile_later(traced, jax.devices()[0])()
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            jax.block_until_ready(program(state))
        profile = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    calls = collections.Counter(
        event.name for plane in profile.planes for line in plane.lines for event in line.events
    )
    costs = _flops_by_operation(program.as_text() or "")
    return sum(calls[name] * cost for name, cost in costs.items()) / iterations / agent.rollout_size


def peak_flops(side: int = 2048) -> float:
    """The best of a few large float32 products, on every core."""
    matrix, product, seconds = jnp.ones((side, side)), jax.jit(jnp.matmul), []
    for _ in range(8):
        started = time.perf_counter()
        product(matrix, matrix).block_until_ready()
        seconds.append(time.perf_counter() - started)
    return 2 * side**3 / min(seconds)


def _flops_by_operation(program: str) -> dict[str, int]:
    """Reads XLA's text, in which a fusion's body comes before the operation that calls it."""
    shapes, costs, body = {}, collections.Counter[str](), ""
    for line in program.splitlines():
        if line.endswith("{"):
            body = line.split()[0]
        elif array := _ARRAY.search(line):
            name = array[1]
            shapes[name] = _numbers(array[2])
            if product := _PRODUCT.search(line):
                depth = math.prod(shapes[product[1]][axis] for axis in _numbers(product[2]))
                costs[name] = 2 * depth * math.prod(shapes[name])
                costs[body] += costs[name]
            elif called := re.search(r" fusion\(.*calls=(%[^,\s]+)", line):
                costs[name] = costs[called[1]]
    return costs


def _numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",") if number]
