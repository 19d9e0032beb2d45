"""How runs are spread over memory and devices."""

import math
from collections.abc import Collection
from typing import NamedTuple

import jax

from rljax.envs.adapters.hosted import GymnasiumEnv
from rljax.running import cluster
from rljax.running.sweep.grid import Grid
from rljax.running.sweep.groups import Group
from rljax.running.sweep.options import Resources
from rljax.system import ram

# The rest is for the programs' scratch space, checkpoints and other processes.
SHARE_FOR_STATES = 1 / 3


class Layout(NamedTuple):
    """Runs go wave by wave. Within a wave, each call of a program moves one block of them."""

    wave_size: int
    block_width: int
    is_padded: bool  # Whether a group of fewer runs is still vmapped at the whole width.


def plan(groups: Collection[Group], num_runs: int, resources: Resources) -> Layout:
    """Makes waves as large as memory allows, and as even as possible."""
    device, count = jax.local_devices()[0], jax.device_count()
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
