"""A block: the runs that one call of a compiled program moves forward."""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from rljax import loop
from rljax.evaluation import Evaluation
from rljax.running.sweep import pace
from rljax.running.sweep.grid import Run, Variant
from rljax.running.sweep.groups import Group, as_array
from rljax.running.sweep.hosts import Host
from rljax.running.sweep.layout import Layout
from rljax.running.sweep.programs import (
    Carry,
    Clock,
    Target,
    compile_abandon,
    compile_programs,
    suitable_device,
)
from rljax.settings import INT32_MAX
from rljax.system import ram
from rljax.types import PyTree


class Block:
    """Runs of one group on one device. Whatever it returns leads with an axis over its runs."""

    carry: Carry
    host: Host | None = None
    _evaluating: tuple[Evaluation, jax.Array, int] | None = None  # With the steps played so far.

    def __init__(
        self, index: int, runs: Sequence[Run], width: int, group: Group, device: Any, placed: dict
    ) -> None:
        """Compiles, unless a like block already has. `placed` shares arrays between blocks."""
        self.index, self.runs, self.group, self.device = index, runs, group, device
        self.numbers = np.array([run.number for run in runs])
        self._width = width
        self._padded = [*runs, *[runs[-1]] * (width - len(runs))]
        swept = tuple(differs and width > 1 for differs in group.swept)
        self._target = Target(group.signature, width, swept, device)
        self._programs = compile_programs(self._target)

        def place(differs: bool, *column: Any) -> jax.Array:
            if differs:
                return jax.device_put(np.stack([as_array(leaf) for leaf in column]), device)
            if (key := (id(column[0]), device)) not in placed:
                placed[key] = jax.device_put(as_array(column[0]), device)
            return placed[key]

        leaves = map(
            place, swept, *(group.leaves[run.variant] for run in self._padded), strict=True
        )
        self._problem = jax.tree.unflatten(group.signature.structure, leaves)

    @property
    def needed_bytes(self) -> tuple[int, int]:
        """For its state, and for scratch space while it is at work."""
        return self._width * ram.taken_by(self.group.carry), self._programs.scratch_bytes

    @property
    def leading_shape(self) -> tuple[int, ...]:
        """The axes that `carry` has before one run's own."""
        return (self._width,) if self._width > 1 else ()

    def start(
        self, total_steps: int, params: Mapping[int, PyTree], statistics: Mapping[int, str]
    ) -> None:
        """Initialises the runs, with any `params` and wrappers' `statistics`, by their numbers."""
        each = [(np.uint32(run.seed), params.get(run.number)) for run in self._padded]
        runs = jax.tree.map(lambda *x: np.stack(x), *each) if self._width > 1 else each[0]
        self.carry = self._programs.start(self._problem, runs, np.int32(total_steps))
        self.host = Host.of(self.runs[0].variant, self._width, self.carry.state.episodes)
        if self.host and statistics:
            self.host.start_from([statistics.get(run.number) for run in self._padded])

    def restore(self, carry: Carry, host: dict[str, Any] | None, steps: int, total: int) -> None:
        """Takes up a state that was saved after so many steps. The run now lasts for `total`."""
        total_steps: Any = np.full(self.leading_shape, total, np.int32)
        state = carry.state._replace(total_steps=total_steps)
        if host is not None:
            iterations = self.group.iterations(steps)
            self.host = Host.restore(self.runs[0].variant, self._width, host, iterations)
            episodes = state.episodes._replace(env_state=self.host.state(state.episodes.env_state))
            state = state._replace(episodes=episodes)
        self.carry = jax.device_put(carry._replace(state=state), self.device)

    def train(self, from_steps: int, to_steps: int) -> None:
        """Trains between two step counts, each rounded up to a whole iteration."""
        start, stop = self.group.iterations(from_steps), self.group.iterations(to_steps)
        if self.host and self.host.session.is_displaced:
            self._take_back(self.host, start)
        clock = Clock.between(start, stop, self.group.row_ends)
        self.carry = self._programs.train(self._problem, self.carry, clock)
        self.carry.state.iteration.block_until_ready()

    def evaluate(self, steps: int, deadline: float) -> tuple[np.ndarray, np.ndarray] | None:
        """Each run's mean return, and whether its weights are finite.

        If `time.perf_counter` passes the deadline first, it gives None, and the next call goes on.
        """
        group, programs, state = self.group, self._programs, self.carry.state
        while (started := time.perf_counter()) < deadline:
            if self._evaluating is None:
                iteration = np.int32(group.iterations(steps))
                self._evaluating = *programs.begin_evaluation(self._problem, state, iteration), 0
            (evaluation, is_sound, played), length = self._evaluating, group.evaluation_steps
            until = np.int32(min(played + length, INT32_MAX))
            evaluation = programs.evaluate(self._problem, (state.agent.params, evaluation), until)
            if self._fetch(evaluation.done).all():
                self._evaluating = None
                return self._fetch(evaluation.returns).mean(1, np.float64), self._fetch(is_sound)
            self._evaluating = evaluation, is_sound, int(until)
            group.evaluation_steps = pace.next_length(length, length, time.perf_counter() - started)
        return None

    def log(self) -> tuple[loop.Totals, np.ndarray]:
        """The sums for each logging step, `[run, num_logs]`, and each run's `diverged_row`."""
        return self._fetch((self.carry.log, self.carry.diverged_row))

    def params(self) -> list[tuple[int, PyTree]]:
        """Each run's number, with its parameters on the host."""
        leaves, structure = jax.tree.flatten(self._fetch(self.carry.state.agent.params))
        return [
            (run.number, jax.tree.unflatten(structure, [x[i] for x in leaves]))
            for i, run in enumerate(self.runs)
        ]

    def _take_back(self, host: Host, iteration: int) -> None:
        """After an evaluation or a resume, restores the episodes or else starts them again."""
        if (is_lost := host.replay(self.carry.state.episodes)).any():
            abandon, run = compile_abandon(self._target), (self.carry.state, is_lost)
            self.carry = self.carry._replace(
                state=abandon(self._problem, run, np.int32(iteration))[0]
            )

    def _fetch(self, tree: PyTree) -> PyTree:
        def fetch(leaf: jax.Array) -> np.ndarray:
            # A copy, because a view would stop the buffer from being donated.
            return np.array(leaf)[: len(self.runs)] if self._width > 1 else np.array(leaf)[None]

        return jax.tree.map(fetch, tree)


def make_blocks(
    wave: Sequence[Run],
    groups: Mapping[Variant, Group],
    layout: Layout,
    num_seeds: int,
    devices: Sequence[Any],
) -> Iterator[Block]:
    """Cuts a wave into blocks, deals them out to all devices, and yields this process's."""
    members: dict[Group, list[Run]] = {}
    for run in wave:
        members.setdefault(groups[run.variant], []).append(run)
    places = enumerate(itertools.cycle(devices))
    placed: dict[tuple[int, Any], jax.Array] = {}
    for group, runs in members.items():
        width, size = layout.block_width, len(group.variants) * num_seeds
        width = width if layout.is_padded else min(width, size)
        for first in range(0, len(runs), width):
            index, device = next(places)
            if device.process_index == jax.process_index():
                device = suitable_device(group.signature, device)
                yield Block(index, runs[first : first + width], width, group, device, placed)
