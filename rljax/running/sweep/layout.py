"""How runs are spread over memory and devices."""

import contextlib
import logging
import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import jax

from rljax.envs.adapters.hosted import GymnasiumEnv
from rljax.running import cluster
from rljax.running.sweep.grid import Grid
from rljax.running.sweep.groups import Group
from rljax.running.sweep.options import Resources
from rljax.running.sweep.programs import is_table_job
from rljax.system import ram
from rljax.system.workers import count_cores

# The rest is for the programs' scratch space, checkpoints and other processes.
SHARE_FOR_STATES = 1 / 3
_TABLE_RUNS_FOR_A_CORE = 256  # From about here, a GPU is the faster.


class Layout(NamedTuple):
    """Runs go wave by wave. Within a wave, each call of a program moves one block of them."""

    wave_size: int
    block_width: int
    is_padded: bool  # Whether a group of fewer runs is still vmapped at the whole width.


def choose_devices(groups: Collection[Group], num_runs: int, resources: Resources) -> list[Any]:
    """JAX's own devices, except that small table jobs stay on the CPU."""
    is_free = (
        jax.default_backend() != "cpu" and jax.process_count() == 1 and not resources.vmap_width
    )
    is_small = num_runs < _TABLE_RUNS_FOR_A_CORE * count_cores()
    if is_free and is_small and all(is_table_job(group.signature) for group in groups):
        with contextlib.suppress(RuntimeError):  # JAX_PLATFORMS may leave the CPU out.
            devices = jax.devices("cpu")
            logging.getLogger("rljax").warning(
                "So few tables train faster on the CPU, so they run there."
            )
            return devices
    return jax.devices()


def plan(
    groups: Collection[Group], num_runs: int, resources: Resources, devices: Sequence[Any]
) -> Layout:
    """Makes waves as large as memory allows, and as even as possible."""
    device, count = next(x for x in devices if x.process_index == jax.process_index()), len(devices)
    on_cpu = device.platform == "cpu"
    size = min(cluster.exchange(ram.of_device(device)))
    room = min(cluster.exchange(ram.free_on(device)))
    run_bytes = max(ram.taken_by(group.carry) for group in groups)
    ram.require("one run", run_bytes, room)
    ram.require("vmap_width", run_bytes * (resources.vmap_width or 1), room)
    evaluation_bytes = max(_evaluation_bytes(group) for group in groups)
    ram.require("eval_episodes", evaluation_bytes, room)

    budget = size * SHARE_FOR_STATES
    if resources.max_memory_gb is not None:
        budget = resources.max_memory_gb * ram.GB
        ram.require("one run under max_memory_gb", run_bytes, max(1, int(budget)))
    memories = jax.process_count() if on_cpu else count
    fitting = max(1, int(min(budget, room) // run_bytes)) * memories
    wave_size = math.ceil(num_runs / math.ceil(num_runs / fitting))
    # On a CPU, vmap turns fast matrix products and slices into slow batched ones.
    is_hosted = isinstance(next(iter(groups)).variants[0].env, GymnasiumEnv)
    width = resources.vmap_width or (1 if on_cpu or is_hosted else math.ceil(wave_size / count))
    return Layout(wave_size, width, resources.vmap_width is not None)


def narrowed(layout: Layout, needs: Sequence[tuple[Any, int, int]], may_change: bool) -> Layout:
    """`layout`, or one of fewer runs if a wave's states and scratch space would not fit.

    `needs` has the device, the bytes of state and those of scratch space, for each block.
    """
    shares, fault = [1.0], None
    for device in {device for device, *_ in needs}:
        states, scratch = zip(*(rest for own, *rest in needs if own == device), strict=True)
        at_once = count_cores() if device.platform == "cpu" else 1
        needed, room = sum(states) + sum(sorted(scratch)[-at_once:]), ram.free_on(device)
        shares.append(room / needed)
        fault = (needed, room) if needed > room else fault
    if (share := min(cluster.exchange(min(shares)))) >= 1:
        return layout
    least = layout.block_width if layout.is_padded else 1
    if fault and (not may_change or layout.wave_size <= least):
        ram.require(
            f"{'one run' if layout.wave_size == 1 else 'a wave'} with its scratch space", *fault
        )
    size = max(least, int(layout.wave_size * share * 0.9))
    width = (
        layout.block_width
        if layout.is_padded
        else math.ceil(layout.block_width * size / layout.wave_size)
    )
    return Layout(size, width, layout.is_padded)


def within_instances(planned: Layout, grid: Grid) -> Layout:
    """Makes the waves smaller, if a simulator cannot serve that many runs at once."""
    size = planned.wave_size
    for variant in grid.variants:
        if isinstance(variant.env, GymnasiumEnv):
            most = variant.env.runs_at_once(len(grid.runs), variant.agent.num_envs)
            size = min(size, most * jax.process_count())
    return planned._replace(wave_size=min(cluster.exchange(size)))


def _evaluation_bytes(group: Group) -> int:
    """Episodes are played side by side, and a step holds a few copies of each."""
    one_episode = ram.taken_by(group.carry.state.episodes) // group.variants[0].agent.num_envs
    return 4 * one_episode * group.signature.eval_episodes
